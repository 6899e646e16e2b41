package parquet

import (
	"bytes"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const blockBytes = 256 << 10

// A packer finishes the pages of all the chunks of one writer, and holds them until their
// row group is written. Every group uses the same blocks, so a long file leaves no garbage.
type packer struct {
	compressor
	blocks [][]byte
	filled int // how many blocks are full

	// What a chunk needs only while it ends a page.
	body, runs []byte
	indexes    []int32
	header     format.PageHeader
	head       bytes.Buffer
	thrift     *thrift.Encoder
	// trial is the dictionary of whichever chunk has yet to show that one pays.
	trial dictionary
}

func newPacker(codec format.CompressionCodec) *packer {
	p := &packer{compressor: compressor{codec: codec}}
	p.thrift = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&p.head))
	return p
}

// pages are finished pages in a row, as pieces of a packer's blocks.
type pages struct {
	pieces   [][]byte
	unpacked int64 // their size before compression
}

// pack adds a page to dst.
func (p *packer) pack(dst *pages, header format.PageHeader, body []byte) error {
	packed, err := p.compress(body)
	if err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(packed))
	header.CRC = int32(crc32.ChecksumIEEE(packed))
	p.head.Reset()
	p.header = header // which then need not be allocated
	if err := p.thrift.Encode(&p.header); err != nil {
		return err
	}
	dst.unpacked += int64(p.head.Len() + len(body))
	p.keep(dst, p.head.Bytes())
	p.keep(dst, packed)
	return nil
}

func (p *packer) keep(dst *pages, data []byte) {
	for len(data) > 0 {
		if p.filled == len(p.blocks) {
			p.blocks = append(p.blocks, make([]byte, 0, blockBytes))
		}
		block := p.blocks[p.filled]
		n := copy(block[len(block):blockBytes], data)
		p.blocks[p.filled], data = block[:len(block)+n], data[n:]
		dst.pieces = append(dst.pieces, block[len(block):len(block)+n])
		if len(block)+n == blockBytes {
			p.filled++
		}
	}
}

// release frees the blocks, once all their pages are written.
func (p *packer) release() {
	for i := range p.blocks {
		p.blocks[i] = p.blocks[i][:0]
	}
	p.filled = 0
}

// moveTo writes the pages and forgets them. It returns their size before compression.
func (p *pages) moveTo(out *countingWriter) (unpacked int64, err error) {
	for _, piece := range p.pieces {
		if _, err := out.Write(piece); err != nil {
			return 0, err
		}
	}
	unpacked, *p = p.unpacked, pages{pieces: p.pieces[:0]}
	return unpacked, nil
}
