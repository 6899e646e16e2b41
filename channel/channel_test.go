package channel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/channel"
)

func drain[R any](t *testing.T, c *channel.MemoryChannel[R]) (records []R) {
	t.Helper()
	batch := make([]R, 7)
	for {
		n, err := c.PullBatch(t.Context(), batch)
		records = append(records, batch[:n]...)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				t.Errorf("PullBatch: %v", err)
			}
			return records
		}
	}
}

func TestManyProducersAndConsumersPassEachRecordOnceAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const producers, each = 5, 600
		c := channel.New[int](channel.Config{Capacity: 4})
		var pushing, pulling sync.WaitGroup
		for p := range producers {
			pushing.Go(func() {
				for i := p * each; i < (p+1)*each; i += 6 {
					if _, err := c.PushBatch(t.Context(), []int{i, i + 1, i + 2, i + 3, i + 4}); err != nil {
						t.Error(err)
					}
					if err := c.Push(t.Context(), i+5); err != nil {
						t.Error(err)
					}
				}
			})
		}
		seen := make([][]int, 3)
		for i := range seen {
			pulling.Go(func() { seen[i] = drain(t, c) })
		}
		pushing.Wait()
		c.Close(nil)
		pulling.Wait()

		for _, records := range seen {
			last := map[int]int{}
			for _, n := range records {
				if n < last[n/each] {
					t.Fatalf("%d came after %d", n, last[n/each])
				}
				last[n/each] = n
			}
		}
		all := slices.Sorted(slices.Values(slices.Concat(seen...)))
		if len(all) != producers*each || len(slices.Compact(all)) != producers*each {
			t.Errorf("got %d records, want %d different ones", len(all), producers*each)
		}
	})
}

type blob int

func (b blob) ByteSize() int { return int(b) }

func TestBounds(t *testing.T) {
	for name, test := range map[string]struct {
		config channel.Config
		push   []blob
		held   int64
	}{
		"records":                      {channel.Config{Capacity: 3}, []blob{1, 1, 1, 1, 1}, 3},
		"bytes":                        {channel.Config{ByteCapacity: 100}, []blob{40, 40, 20, 1}, 3},
		"a large record passes alone":  {channel.Config{ByteCapacity: 100}, []blob{500, 1}, 1},
		"a large record waits its way": {channel.Config{ByteCapacity: 100}, []blob{1, 500, 1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := channel.New[blob](test.config)
				go func() {
					_, err := c.PushBatch(t.Context(), test.push)
					c.Close(err)
				}()
				synctest.Wait()
				if held := c.Stats().Pushed; held != test.held {
					t.Errorf("the channel took %d records, want %d", held, test.held)
				}
				if diff := cmp.Diff(test.push, drain(t, c)); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestSizeIsEstimatedForAnyType(t *testing.T) {
	type node struct {
		Name  string
		Tags  []string
		Blob  *[]byte
		Attrs map[string]any
		Next  *node
		When  time.Time
	}
	kilobyte := strings.Repeat("x", 1000)
	data := []byte(kilobyte)
	record := node{Name: kilobyte, Tags: []string{kilobyte}, Blob: &data, Attrs: map[string]any{"k": kilobyte}, When: time.Now()}
	cycle := &node{}
	cycle.Next = cycle

	c := channel.New[node](channel.Config{})
	if err := c.Push(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	if size := c.Stats().PushedBytes; size < 4000 || size > 4400 {
		t.Errorf("four kilobytes were measured as %d bytes", size)
	}
	if err := c.Push(t.Context(), *cycle); err != nil {
		t.Fatal(err)
	}
}

func TestCloseCarriesItsCause(t *testing.T) {
	broken := errors.New("broken")
	for name, test := range map[string]struct{ cause, pull, push error }{
		"finished":          {nil, nil, channel.ErrClosed},
		"failed":            {broken, broken, broken},
		"EOF is no success": {fmt.Errorf("read: %w", io.EOF), io.ErrUnexpectedEOF, io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := channel.New[int](channel.Config{Capacity: 1})
				pushed := make(chan error)
				go func() {
					_, err := c.PushBatch(t.Context(), []int{1, 2})
					pushed <- err
				}()
				synctest.Wait()
				c.Close(test.cause)
				c.Close(errors.New("too late"))
				if err := <-pushed; !errors.Is(err, test.push) {
					t.Errorf("the blocked push got %v, want %v", err, test.push)
				}
				if _, err := c.Pull(t.Context()); !errors.Is(err, test.pull) {
					t.Errorf("the first pull got %v, want %v", err, test.pull)
				}
				if _, err := c.Pull(t.Context()); errors.Is(err, io.EOF) != (test.cause == nil) {
					t.Errorf("the second pull got %v", err)
				}
			})
		})
	}
}

func TestCancellationFreesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		why := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		empty, full := channel.New[int](channel.Config{}), channel.New[int](channel.Config{Capacity: 1})
		slow := channel.New[int](channel.Config{Limiter: channel.NewLimiter(channel.Limits{RecordsPerSecond: 1})})
		errs := make(chan error)
		for range 2 {
			go func() { _, err := empty.Pull(ctx); errs <- err }()
			go func() { _, err := full.PushBatch(ctx, []int{1, 2}); errs <- err }()
			go func() { _, err := slow.PushBatch(ctx, []int{1, 2}); errs <- err }()
		}
		synctest.Wait()
		cancel(why)
		for range 6 {
			if err := <-errs; !errors.Is(err, why) {
				t.Errorf("got %v, want the cause", err)
			}
		}
	})
}

func TestAContextThatEndsWithEOFIsNoEndOfRecords(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.EOF)
	if _, err := channel.New[int](channel.Config{}).Pull(ctx); errors.Is(err, io.EOF) || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestStatsSayWhoWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := channel.New[blob](channel.Config{Capacity: 1})
		go func() {
			time.Sleep(2 * time.Second)
			_, err := c.PushBatch(t.Context(), []blob{10, 20, 30})
			c.Close(err)
		}()
		if _, err := c.Pull(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(3 * time.Second)
		drain(t, c)
		want := channel.Stats{Pushed: 3, Pulled: 3, PushedBytes: 60, PulledBytes: 60, PushWait: 3 * time.Second, PullWait: 2 * time.Second}
		if diff := cmp.Diff(want, c.Stats()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestALimitedChannelDeliversSmoothly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := channel.New[int](channel.Config{Capacity: 5000, Limiter: channel.NewLimiter(channel.Limits{RecordsPerSecond: 1000})})
		done := make(chan struct{})
		go func() {
			defer close(done)
			if n, err := c.PushBatch(t.Context(), make([]int, 5000)); !errors.Is(err, channel.ErrClosed) || int64(n) != c.Stats().Pushed {
				t.Errorf("PushBatch = %d, %v", n, err)
			}
		}()
		time.Sleep(2 * time.Second)
		if n := c.Stats().Pushed; n < 1950 || n > 2050 {
			t.Errorf("%d records had arrived after two seconds", n)
		}
		c.Close(nil)
		<-done
	})
}

func ExampleMemoryChannel() {
	ctx := context.Background()
	lines := channel.New[string](channel.Config{Capacity: 100, ByteCapacity: 1 << 20})
	go func() {
		_, err := lines.PushBatch(ctx, []string{"one", "two"})
		lines.Close(err)
	}()
	for {
		line, err := lines.Pull(ctx)
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(line)
	}
	// Output:
	// one
	// two
	// EOF
}
