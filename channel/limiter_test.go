package channel_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-etl/sluice/channel"
)

func wantAbout(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); math.Abs(float64(got-want)) > 0.02*float64(want) {
		t.Errorf("it took %v, want %v within 2%%", got, want)
	}
}

func TestLimiterKeepsWithinTwoPercentWhateverTheBatchesAndCallers(t *testing.T) {
	const records, size = 8000, 100
	for _, limits := range []channel.Limits{
		{RecordsPerSecond: 1600},
		{BytesPerSecond: 160_000},
		{RecordsPerSecond: 1600, BytesPerSecond: 170_000},
		{RecordsPerSecond: 1700, BytesPerSecond: 160_000},
	} {
		for _, callers := range []int{1, 8} {
			for _, batch := range []int{1, 25, 1000} {
				t.Run(fmt.Sprint(limits, callers, batch), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						limiter, start := channel.NewLimiter(limits), time.Now()
						var all sync.WaitGroup
						for range callers {
							all.Go(func() {
								for range records / callers / batch {
									if err := limiter.Wait(t.Context(), batch, batch*size); err != nil {
										t.Error(err)
									}
								}
							})
						}
						all.Wait()
						wantAbout(t, start, 5*time.Second)
					})
				})
			}
		}
	}
}

func TestLimiterChangesReachAWaitingCaller(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*channel.Limiter)
		want   time.Duration
	}{
		"raised":  {func(l *channel.Limiter) { l.SetLimits(channel.Limits{RecordsPerSecond: 9000}) }, 2 * time.Second},
		"lowered": {func(l *channel.Limiter) { l.SetLimits(channel.Limits{RecordsPerSecond: 100}) }, 91 * time.Second},
		"lifted":  {func(l *channel.Limiter) { l.SetLimits(channel.Limits{}) }, time.Second},
		"paused":  {func(l *channel.Limiter) { l.Pause(); time.Sleep(time.Minute); l.Resume() }, 70 * time.Second},
		"set again and again": {func(l *channel.Limiter) {
			for range 8000 {
				l.SetLimits(l.Limits())
				time.Sleep(time.Millisecond)
			}
		}, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiter, start := channel.NewLimiter(channel.Limits{RecordsPerSecond: 1000}), time.Now()
				time.AfterFunc(time.Second, func() { test.change(limiter) })
				if err := limiter.Wait(t.Context(), 10_000, 0); err != nil {
					t.Fatal(err)
				}
				wantAbout(t, start, test.want)
			})
		})
	}
}

func TestLimiterCanBeSetAfterStartingWithoutLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := channel.NewLimiter(channel.Limits{}), time.Now()
		limiter.SetLimits(channel.Limits{BytesPerSecond: 1000})
		if err := limiter.Wait(t.Context(), 1, 60_000); err != nil {
			t.Fatal(err)
		}
		wantAbout(t, start, time.Minute)
	})
}

func TestLimiterFailsAtTheDeadlineAndNotBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		start := time.Now()
		if err := channel.NewLimiter(channel.Limits{RecordsPerSecond: 1}).Wait(ctx, 100, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		wantAbout(t, start, 10*time.Second)
	})
}
