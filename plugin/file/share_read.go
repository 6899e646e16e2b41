package file

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// read sends the records of a task's share.
func (s *source) read(ctx context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
	table, sh, err := s.shareOf(task)
	if err != nil {
		return err
	}
	sender := &fileSender{Sender: out, partitions: table.partitions}
	for i, f := range table.files[sh.File:][:sh.Files] {
		sender.file, sender.base = sh.File+i, int64(i)<<positionBits
		sender.Mark(1)
		err := table.decoder.Read(ctx, &f.Input, sh.Range, sender)
		if sender.err != nil {
			return sender.err
		}
		if err == nil && (sh.Start > 0 || sh.End > 0 || s.volume.local) {
			err = s.checkUnchanged(ctx, f)
		}
		if err != nil {
			return table.explain(ctx, f, sh.Range, err)
		}
	}
	return nil
}

// checkUnchanged notices a file that was written to or replaced while the job read it.
func (s *source) checkUnchanged(ctx context.Context, f sourceFile) error {
	if f.found.Size < 0 || s.volume.Stat == nil {
		return nil
	}
	now, err := s.volume.Stat(ctx, f.found.name)
	// Some stores list a time more or less exactly than they state it.
	sameTime := now.ModTime.Equal(f.found.ModTime) || !s.volume.local
	if err == nil && (now.Size != f.found.Size || !sameTime || now.Version != f.found.Version && now.Version != "" && f.found.Version != "") {
		return fmt.Errorf("it has %w; run the job when the file is complete", plugin.ErrChanged)
	}
	return err
}

// A fileSender tells the files of a share apart, adds the columns that their folders give,
// and keeps the engine's errors from being taken for the file's.
type fileSender struct {
	plugin.Sender[plugin.Record]
	base       int64
	file       int
	partitions *partitionReader
	slot       *plugin.Record
	err        error
}

func (f *fileSender) Mark(position int64) { f.Sender.Mark(f.base + position) }

func (f *fileSender) Next() *plugin.Record {
	f.slot = f.Sender.Next()
	return f.slot
}

func (f *fileSender) Send(rec plugin.Record) error {
	f.Next().CopyFrom(&rec)
	return f.Emit()
}

func (f *fileSender) Emit() error {
	if f.partitions != nil {
		f.partitions.complete(f.slot, f.file)
	}
	return f.note(f.Sender.Emit())
}

func (f *fileSender) Reject(raw []byte, cause error) error {
	return f.note(f.Sender.Reject(raw, cause))
}

func (f *fileSender) Flush() error { return f.note(f.Sender.Flush()) }

func (f *fileSender) note(err error) error {
	if err != nil {
		f.err = err
	}
	return err
}
