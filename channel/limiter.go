package channel

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Limits are rates. Zero or less means no limit.
type Limits struct {
	RecordsPerSecond int `json:"recordsPerSecond,omitempty"`
	BytesPerSecond   int `json:"bytesPerSecond,omitempty"`
}

// stepsPerSecond sets the burst to 40 ms of a limit: under 1% of five seconds, yet enough
// to make up for a timer that fires late.
const stepsPerSecond = 25

// A Limiter paces records and bytes for any number of callers, who are served in order
// of arrival. It can be changed and paused while they wait. Make one with [NewLimiter];
// a nil Limiter limits nothing, and cannot be changed.
type Limiter struct {
	setting atomic.Pointer[setting]
	changes sync.Mutex

	// The caller inside the turnstile owns the buckets. With only one reservation open
	// at a time, cancelling it gives back exactly what it took.
	turn           turnstile
	records, bytes bucket
}

// A setting is immutable; changed is closed when the next one replaces it.
type setting struct {
	Limits
	paused  bool
	changed chan struct{}
}

// NewLimiter returns a limiter with the given limits.
func NewLimiter(limits Limits) *Limiter {
	l := &Limiter{turn: newTurnstile()}
	l.setting.Store(&setting{Limits: limits, changed: make(chan struct{})})
	return l
}

// Limits returns the current limits.
func (l *Limiter) Limits() Limits {
	if l == nil {
		return Limits{}
	}
	return l.setting.Load().Limits
}

// SetLimits changes the limits, for waiting callers too.
func (l *Limiter) SetLimits(limits Limits) { l.change(func(s *setting) { s.Limits = limits }) }

// Pause makes every Wait block until Resume.
func (l *Limiter) Pause() { l.change(func(s *setting) { s.paused = true }) }

// Resume ends a pause.
func (l *Limiter) Resume() { l.change(func(s *setting) { s.paused = false }) }

// Paused reports whether the limiter is paused.
func (l *Limiter) Paused() bool { return l != nil && l.setting.Load().paused }

// WaitResumed blocks while the limiter is paused. It fails only when ctx ends.
func (l *Limiter) WaitResumed(ctx context.Context) error {
	if l == nil {
		return nil
	}
	for s := l.setting.Load(); s.paused; s = l.setting.Load() {
		select {
		case <-s.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (l *Limiter) change(edit func(*setting)) {
	l.changes.Lock()
	defer l.changes.Unlock()
	old := l.setting.Load()
	next := *old
	edit(&next)
	next.changed = make(chan struct{})
	l.setting.Store(&next)
	close(old.changed)
}

// Step returns the most records and bytes that a batch should hold for delivery to stay
// smooth. Wait takes larger ones too.
func (l *Limiter) Step() (records, bytes int) {
	limits := l.Limits()
	return burst(limits.RecordsPerSecond), burst(limits.BytesPerSecond)
}

func burst(perSecond int) int {
	if perSecond <= 0 {
		return math.MaxInt
	}
	return max(1, perSecond/stepsPerSecond)
}

func (l *Limiter) active() bool {
	if l == nil {
		return false
	}
	s := l.setting.Load()
	return s.paused || s.RecordsPerSecond > 0 || s.BytesPerSecond > 0
}

// Wait blocks until so many records and bytes may pass, however many they are.
// It fails only when ctx ends, with its cause.
func (l *Limiter) Wait(ctx context.Context, records, bytes int) error {
	switch {
	case !l.active():
		return nil
	case records <= 0 && bytes <= 0:
		return l.WaitResumed(ctx)
	default:
		return l.wait(ctx, nil, records, bytes)
	}
}

// wait is Wait, which also returns nil once abandoned is closed.
func (l *Limiter) wait(ctx context.Context, abandoned <-chan struct{}, records, bytes int) error {
	select {
	case l.turn <- struct{}{}:
		defer l.turn.leave()
	case <-abandoned:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for records > 0 || bytes > 0 {
		s, now := l.setting.Load(), time.Now()
		var step step
		var due <-chan time.Time // never, in a pause
		if !s.paused {
			step = l.reserve(now, s.Limits, records, bytes)
			if step.delay == 0 {
				records, bytes = records-step.records, bytes-step.bytes
				continue
			}
			due = time.After(step.delay)
		}
		select {
		case <-due:
			records, bytes = records-step.records, bytes-step.bytes
		case <-s.changed:
			step.cancel()
		case <-abandoned:
			step.cancel()
			return nil
		case <-ctx.Done():
			step.cancel()
			return context.Cause(ctx)
		}
	}
	return nil
}

// A step is as much of a wait as fits into both bursts, which is all that package rate
// will reserve at once.
type step struct {
	records, bytes int
	delay          time.Duration
	reservations   [2]*rate.Reservation
}

// reserve takes records and bytes in proportion, so that the two waits overlap.
func (l *Limiter) reserve(now time.Time, limits Limits, records, bytes int) (s step) {
	steps := max(divideUp(records, burst(limits.RecordsPerSecond)), divideUp(bytes, burst(limits.BytesPerSecond)))
	s.records, s.bytes = divideUp(records, steps), divideUp(bytes, steps)
	s.reservations[0] = l.records.reserve(now, limits.RecordsPerSecond, s.records)
	s.reservations[1] = l.bytes.reserve(now, limits.BytesPerSecond, s.bytes)
	for _, r := range s.reservations {
		if r != nil {
			s.delay = max(s.delay, r.DelayFrom(now))
		}
	}
	return s
}

func (s step) cancel() {
	for _, r := range s.reservations {
		if r != nil {
			r.Cancel()
		}
	}
}

func divideUp(a, b int) int {
	if a <= 0 {
		return 0
	}
	return (a-1)/b + 1
}

type bucket struct{ tokens *rate.Limiter }

// reserve returns nil if there is no limit.
func (b *bucket) reserve(now time.Time, perSecond, n int) *rate.Reservation {
	switch {
	case perSecond <= 0:
		return nil
	case b.tokens == nil:
		b.tokens = rate.NewLimiter(rate.Limit(perSecond), burst(perSecond))
	case b.tokens.Limit() != rate.Limit(perSecond):
		b.tokens.SetLimitAt(now, rate.Limit(perSecond))
		b.tokens.SetBurstAt(now, burst(perSecond))
	}
	return b.tokens.ReserveN(now, n)
}
