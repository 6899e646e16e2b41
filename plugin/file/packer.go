package file

import (
	"io"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A packer passes a format's bytes through a compression.
type packer struct {
	out         io.Writer
	compression driver.Compression
	stream      io.WriteCloser // nil between two compressed streams
	size        int64          // of what out has been given
	muted       bool
}

type packerOutput struct{ *packer }

func (o packerOutput) Write(p []byte) (int, error) {
	if o.muted {
		return len(p), nil
	}
	n, err := o.out.Write(p)
	o.size += int64(n)
	return n, err
}

func (p *packer) Write(data []byte) (n int, err error) {
	if p.stream == nil {
		stream, err := p.compression.NewWriter(packerOutput{p})
		if err != nil {
			return 0, err
		}
		p.stream = stream
	}
	return p.stream.Write(data)
}

// endStream ends a compressed stream, so that another may follow.
func (p *packer) endStream() error {
	stream := p.stream
	if p.stream = nil; stream == nil {
		return nil
	}
	return stream.Close()
}

// close ends the last stream. Even an empty file needs one.
func (p *packer) close() error {
	if p.size == 0 {
		if _, err := p.Write(nil); err != nil {
			return err
		}
	}
	return p.endStream()
}

// discard releases records, which may be nil, and the stream. What they still write is
// dropped, so that output which failed never gets a proper end.
func (p *packer) discard(records driver.RecordWriter) {
	p.muted = true
	if records != nil {
		_ = records.Close()
	}
	_ = p.endStream()
}
