package s3

import (
	"crypto/md5"
	"encoding/base64"
	"io"
	"sync"
)

const blockSize = 64 << 10

type block [blockSize]byte

// A part holds the body of a request, which may have to be sent again. It is made of
// recycled blocks, so that a small file takes little and a large one leaves no garbage.
type part struct {
	pool   *sync.Pool
	blocks []*block
	size   int64
}

func (b *bucket) newPart() *part { return &part{pool: &b.blocks} }

// Write never fails.
func (p *part) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if p.size%blockSize == 0 {
			next, ok := p.pool.Get().(*block)
			if !ok {
				next = new(block)
			}
			p.blocks = append(p.blocks, next)
		}
		n := copy(p.blocks[p.size/blockSize][p.size%blockSize:], rest)
		rest, p.size = rest[n:], p.size+int64(n)
	}
	return len(data), nil
}

// ReadAt is called only within size.
func (p *part) ReadAt(dst []byte, offset int64) (n int, _ error) {
	for n < len(dst) {
		at := offset + int64(n)
		n += copy(dst[n:], p.blocks[at/blockSize][at%blockSize:])
	}
	return n, nil
}

func (p *part) reader() io.ReadSeeker { return io.NewSectionReader(p, 0, p.size) }

// checksum is the Content-MD5, which every such server checks.
func (p *part) checksum() string {
	sum := md5.New()
	for i, b := range p.blocks {
		sum.Write(b[:min(p.size-int64(i)*blockSize, blockSize)])
	}
	return base64.StdEncoding.EncodeToString(sum.Sum(nil))
}

func (p *part) release() {
	for _, b := range p.blocks {
		p.pool.Put(b)
	}
}
