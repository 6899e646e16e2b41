package ftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/textproto"
	"path"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// refused reports whether the server has answered that it will not do a thing, now or later.
func refused(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code/100 == 5
}

// missing makes the reply 550, which is all that FTP has for it, match [fs.ErrNotExist].
func missing(err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code == ftp.StatusFileUnavailable {
		return fmt.Errorf("%w (%w)", fs.ErrNotExist, err)
	}
	return err
}

func (p *pool) stat(ctx context.Context, name string) (info driver.Info, err error) {
	err = p.do(ctx, func(s *session) error {
		info, err = s.stat(s.absolute(name))
		return err
	})
	return info, err
}

// stat uses only the commands that every server has, and that follow links.
func (s *session) stat(name string) (info driver.Info, err error) {
	info.Name = path.Base(name)
	if err := s.ChangeDir(name); !refused(err) {
		info.Dir = true
		return info, err
	}
	if info.Size, err = s.FileSize(name); err != nil || !s.IsGetTimeSupported() {
		return info, missing(err)
	}
	if info.ModTime, err = s.GetTime(name); refused(err) {
		return info, nil
	}
	return info, err
}

func (p *pool) list(ctx context.Context, dir string) (infos []driver.Info, err error) {
	err = p.do(ctx, func(s *session) error {
		infos, err = s.list(s.absolute(dir))
		return err
	})
	return infos, err
}

func (s *session) list(dir string) ([]driver.Info, error) {
	// A server would take a name given to LIST for a pattern.
	if err := s.ChangeDir(dir); err != nil {
		return nil, missing(err)
	}
	entries, err := s.List("")
	if err := confirmed(err); err != nil {
		return nil, err
	}
	// The library drops the lines of a listing that it cannot parse, so the bare names are
	// asked for too. Some servers refuse that for an empty directory.
	names, err := s.NameList("")
	err = confirmed(err)
	if _, answered := errors.AsType[*textproto.Error](err); err != nil && !answered {
		return nil, err
	}
	var infos []driver.Info
	seen := map[string]bool{"": true, ".": true, "..": true}
	for _, e := range entries {
		if e.Type == ftp.EntryTypeLink {
			names = append(names, e.Name)
		} else if !seen[e.Name] && !strings.Contains(e.Name, "/") {
			seen[e.Name] = true
			infos = append(infos, driver.Info{Name: e.Name, Dir: e.Type == ftp.EntryTypeFolder, Size: int64(e.Size), ModTime: e.Time})
		}
	}
	for _, name := range names {
		if name = path.Base(name); seen[name] {
			continue
		}
		// A link to nothing stays in the list, to fail if it is asked for.
		info, err := s.stat(path.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		seen[name], infos = true, append(infos, info)
	}
	return infos, nil
}

// makeDirs makes dir and those above it.
func (s *session) makeDirs(dir string) error {
	if err := s.ChangeDir(dir); !refused(err) || path.Dir(dir) == dir {
		return err
	}
	if err := s.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	// Another session may have been quicker.
	if err := s.MakeDir(dir); err != nil && s.ChangeDir(dir) != nil {
		return fmt.Errorf("making %s: %w", dir, err)
	}
	return nil
}

func (p *pool) rename(ctx context.Context, from, to string) error {
	return p.do(ctx, func(s *session) error {
		from, to := s.absolute(from), s.absolute(to)
		if err := s.makeDirs(path.Dir(to)); err != nil {
			return err
		}
		err := s.Rename(from, to)
		if !refused(err) {
			return err
		}
		if _, err := s.stat(from); err != nil {
			return err
		}
		if old, statErr := s.stat(to); statErr != nil || old.Dir {
			return err
		}
		return remote.Replace(from, to, s.Rename, s.Delete)
	})
}

func (p *pool) remove(ctx context.Context, name string) error {
	return p.do(ctx, func(s *session) error { return s.whyNot(name, s.Delete(s.absolute(name))) })
}

// whyNot tells a missing file from one that may not be touched, which get the same reply.
func (s *session) whyNot(name string, err error) error {
	if refused(err) {
		if _, statErr := s.stat(s.absolute(name)); errors.Is(statErr, fs.ErrNotExist) {
			return missing(err)
		}
	}
	return err
}

func (p *pool) removeAll(ctx context.Context, dir string) error {
	return p.do(ctx, func(s *session) error { return s.removeAll(s.absolute(dir)) })
}

func (s *session) removeAll(dir string) error {
	infos, err := s.list(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(infos) && err == nil; i++ {
		// Deleting comes first, so that a link to a directory is never followed.
		name := path.Join(dir, infos[i].Name)
		if err = s.Delete(name); refused(err) && infos[i].Dir {
			err = s.removeAll(name)
		}
	}
	if err != nil {
		return err
	}
	if err := s.ChangeDir(s.home); err != nil {
		return err
	}
	return s.RemoveDir(dir)
}
