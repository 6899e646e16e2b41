package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// ErrSnapshotLost is wrapped by a [Conn.Read] whose snapshot no longer exists.
var ErrSnapshotLost = errors.New("the session that held the source's snapshot has ended")

// A snapshot is the view of one database that a run's tasks share.
type snapshot struct {
	server *server
	// wanted says that more than one task reads the database.
	wanted bool

	mu     sync.Mutex
	holder Conn
	id     string
	lost   bool
}

// share returns the snapshot's name, and takes it if need be. It returns "" if there is
// to be none. needsFirst refuses one that replaces a lost one.
func (s *snapshot) share(ctx context.Context, needsFirst bool) (string, error) {
	if !s.wanted || s.server.Snapshot == nil {
		return "", nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost && needsFirst {
		return "", fmt.Errorf("%w, so the rest of the table would not fit what has been read; a job with state, or with a split key, can go on without it", ErrSnapshotLost)
	}
	if s.holder != nil {
		return s.id, nil
	}
	c, err := s.server.acquire(ctx)
	if err != nil {
		return "", err
	}
	id, err := s.server.Snapshot(ctx, c)
	if err != nil {
		s.server.release(c, err)
		return "", fmt.Errorf("take a snapshot: %w", err)
	}
	s.holder, s.id = c, id
	return id, nil
}

// lose notes that the snapshot of that name is gone.
func (s *snapshot) lose(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != nil && s.id == id {
		s.server.discard(s.holder)
		s.holder, s.lost = nil, true
	}
}

func (s *snapshot) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != nil {
		s.server.discard(s.holder)
		s.holder = nil
	}
}
