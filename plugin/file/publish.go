package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/plugin"
)

// An outputFile is one file to publish.
type outputFile struct {
	target *target
	name   string
	pieces []piece
	// whole is the staged file that is to get the name. It is empty if an earlier Post has
	// given it that.
	whole string
	// free: no file had the name when it was checked, and none may be replaced.
	free bool
}

// post makes every file whole and lasting before it gives the first one its name. Each step
// can be repeated: the names follow from the receipts, and a piece is only used up by the
// rename that publishes it.
func (s *sink) post(ctx context.Context, receipts []plugin.Receipt) error {
	repeated := s.posted || s.env.Joining
	s.posted = true
	files, err := s.outputFiles(receipts)
	if err != nil {
		return err
	}
	if s.relay != nil && len(receipts) > 0 {
		whole, err := s.finishRelay(ctx, receipts)
		if err != nil {
			return explainWrite(s.volume.Prefix+files[0].name, err)
		}
		files[0].pieces = []piece{whole}
	}
	err = s.each(ctx, files, func(ctx context.Context, f *outputFile) error {
		if err := s.assemble(ctx, f); err != nil || f.whole == "" {
			return err
		}
		return s.checkStillFree(ctx, f, repeated)
	})
	if err != nil {
		return err
	}
	var wholes, names []string
	for _, f := range files {
		if names = append(names, f.name); f.whole != "" {
			wholes = append(wholes, f.whole)
		}
	}
	if err := s.sync(ctx, wholes); err != nil {
		return err
	}

	marker := path.Join(s.root, successMarker)
	if s.config.SuccessMarker {
		if err := s.remove(ctx, marker); err != nil {
			return err
		}
	}
	if err := s.each(ctx, files, s.rename); err != nil {
		return err
	}
	return plugin.Published(s.conclude(ctx, names, marker))
}

// conclude follows the renames.
func (s *sink) conclude(ctx context.Context, names []string, marker string) error {
	if err := s.sync(ctx, names); err != nil {
		return err
	}
	if err := s.removeEarlier(ctx, names); err != nil || !s.config.SuccessMarker {
		return err
	}
	return s.mark(ctx, marker)
}

func (s *sink) each(ctx context.Context, files []*outputFile, do func(context.Context, *outputFile) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(s.env.Channels, 1))
	for _, f := range files {
		group.Go(func() error {
			err := ctx.Err()
			if err == nil {
				err = do(ctx, f)
			}
			if err != nil {
				return fmt.Errorf("publishing %s%s: %w", s.volume.Prefix, f.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// outputFiles deals the pieces to their files, and names those.
func (s *sink) outputFiles(receipts []plugin.Receipt) ([]*outputFile, error) {
	type place struct {
		target *target
		folder string
	}
	byTarget, byPlace := map[*target][]*outputFile{}, map[place]*outputFile{}
	for _, r := range receipts {
		var decoded receipt
		if err := decodeStored(r.Data, &decoded); err != nil {
			return nil, err
		}
		t := s.byTable[r.Table]
		for _, p := range decoded.Pieces {
			at := place{t, p.Folder}
			if byPlace[at] == nil || s.config.filePerTask() {
				byPlace[at] = &outputFile{target: t, name: path.Join(t.dir, p.Folder)}
				byTarget[t] = append(byTarget[t], byPlace[at])
			}
			byPlace[at].pieces = append(byPlace[at].pieces, p)
		}
	}
	var all []*outputFile
	for _, t := range s.targets {
		files := byTarget[t]
		if files == nil && t.folderColumns == nil && (t.file != "" || !t.naming.SkipEmpty) {
			files = []*outputFile{{target: t, name: t.dir}}
		}
		for i, f := range files {
			if f.name = path.Join(f.name, t.naming.name(s.env.RunID, i+1, len(files))); t.file != "" {
				f.name = t.file
			}
		}
		all = append(all, files...)
	}
	return all, nil
}

// checkPublished makes sure that a file whose pieces are gone is there, and is not the one
// that it was to replace.
func (s *sink) checkPublished(ctx context.Context, f *outputFile) error {
	info, err := s.volume.Stat(ctx, f.name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stamp(info) == s.replaced[f.name] {
		return fmt.Errorf("what the tasks wrote is no longer in %s%s, which every process of a run must see; start the job over", s.volume.Prefix, s.staging())
	}
	return err
}

// checkStillFree keeps a file that somebody else has made while the job ran.
func (s *sink) checkStillFree(ctx context.Context, f *outputFile, repeated bool) error {
	if s.config.Mode != Create || f.target.file == "" {
		return nil
	}
	there, err := s.volume.Stat(ctx, f.name)
	if f.free = errors.Is(err, fs.ErrNotExist); f.free {
		return nil
	} else if err != nil {
		return err
	}
	ours, err := s.volume.Stat(ctx, f.whole)
	if err == nil && (!repeated || ours.Size != there.Size) {
		return s.conflict(f.name)
	}
	return err
}

func (s *sink) rename(ctx context.Context, f *outputFile) error {
	if f.whole == "" {
		return nil
	}
	err := errors.ErrUnsupported
	if f.free && s.volume.RenameNew != nil {
		err = s.volume.RenameNew(ctx, f.whole, f.name)
	}
	if errors.Is(err, fs.ErrExist) { // It is ours only if another process is in Post too.
		if err = s.checkStillFree(ctx, f, s.env.Joining); err == nil {
			err = errors.ErrUnsupported
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = s.volume.Rename(ctx, f.whole, f.name)
	}
	if errors.Is(err, fs.ErrNotExist) { // Another process may be in Post too.
		return s.checkPublished(ctx, f)
	}
	return err
}

// removeEarlier deletes the files that this run's replace.
func (s *sink) removeEarlier(ctx context.Context, published []string) error {
	if s.config.Mode != Replace {
		return nil
	}
	keep := make(map[string]bool, len(published))
	for _, name := range published {
		keep[name] = true
	}
	for _, t := range s.targets {
		files, err := s.output(ctx, t)
		if err != nil {
			return err
		}
		for _, f := range files {
			if !keep[f.name] {
				if err := s.remove(ctx, f.name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *sink) mark(ctx context.Context, marker string) error {
	empty, err := s.writePiece(ctx, Uncompressed{}, func(io.Writer) error { return nil })
	if err != nil {
		return err
	}
	if err := s.volume.Rename(ctx, s.staged(empty), marker); err != nil {
		return err
	}
	return s.sync(ctx, []string{marker})
}

func (s *sink) remove(ctx context.Context, name string) error {
	if err := s.volume.Remove(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *sink) sync(ctx context.Context, names []string) error {
	if s.volume.Sync == nil || len(names) == 0 {
		return nil
	}
	return s.volume.Sync(ctx, names)
}
