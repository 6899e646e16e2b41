package file

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A streamSink writes to what cannot be staged, such as a pipe. Its tasks take turns, and
// it is the transaction of each.
type streamSink struct {
	name   string
	target *target
	open   func() (io.WriteCloser, error)

	out     io.WriteCloser // nil until the first task
	packer  packer
	records driver.RecordWriter
}

func openStream(c WriterConfig, env plugin.Env, tables []plugin.Table, name string, open func() (io.WriteCloser, error)) (opened plugin.Sink[plugin.Record], err error) {
	switch {
	case env.Durable:
		return opened, fmt.Errorf("what is written to %s cannot be taken back, so the job cannot keep state or run on workers; write to a file", name)
	case c.FilePerTask || c.MaxFileSize > 0 || c.PartitionBy != nil || c.SuccessMarker:
		return opened, fmt.Errorf("%s is one stream, so it cannot hold several files", name)
	}
	t, err := newTarget(c, tables[0], c.Path)
	if err != nil {
		return opened, err
	}
	if err := t.prepare(c, env); err != nil {
		return opened, err
	}
	for _, other := range tables[1:] {
		if err := t.admit(other, c); err != nil {
			return opened, err
		}
	}
	s := &streamSink{name: name, target: t, open: open}
	return plugin.Sink[plugin.Record]{
		Promises:  plugin.Promises{AutoCommit: true},
		Begin:     func(context.Context, plugin.Task) (plugin.Tx[plugin.Record], error) { return s, nil },
		Order:     func(table int) plugin.Order { return plugin.Order{Level: table, Serial: true} },
		Lifecycle: plugin.Lifecycle{Probe: waitForPipe, Post: s.post, Close: s.close},
	}, nil
}

func (s *streamSink) start() error {
	if s.out != nil {
		return nil
	}
	out, err := s.open()
	if err != nil {
		return err
	}
	s.out, s.packer = out, packer{out: out, compression: s.target.compression}
	if header := s.target.encoder.Header; len(header) > 0 {
		if _, err := s.packer.Write(header); err != nil {
			return err
		}
	}
	records, err := s.target.encoder.Begin(&s.packer)
	if err == nil {
		s.records = records
	}
	return err
}

func (s *streamSink) Write(_ context.Context, batch []plugin.Record) error {
	err := s.start()
	if err == nil {
		err = s.records.Write(batch)
	}
	return explainWrite(s.name, err)
}

func (*streamSink) Commit(context.Context) ([]byte, error) { return nil, nil }
func (*streamSink) Rollback(context.Context) error         { return nil }

func (s *streamSink) post(context.Context, []plugin.Receipt) error {
	if err := s.start(); err != nil || s.records == nil {
		return explainWrite(s.name, err)
	}
	records := s.records
	s.records = nil
	return explainWrite(s.name, errors.Join(records.Close(), s.packer.close()))
}

func (s *streamSink) close(context.Context) error {
	if s.out == nil {
		return nil
	}
	s.packer.discard(s.records)
	return s.out.Close()
}
