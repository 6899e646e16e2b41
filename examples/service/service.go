package main

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/metrics"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/tracing"
)

// A Job is a container.Job of any record type.
type Job struct {
	name  string
	start func(*Service, container.Hooks) *container.Run
}

func define[T any](job container.Job[T]) Job {
	return Job{job.Name, func(s *Service, own container.Hooks) *container.Run {
		job := job
		job.Budget, job.Logger = s.budget, s.logger
		job.Hooks = append(slices.Clip(job.Hooks), s.metrics.Hooks(), tracing.Hooks(otel.GetTracerProvider()), own)
		job.State.Store = state.Dir(filepath.Join(s.dir, "state"))
		return job.Start(s.ctx)
	}}
}

// A Service runs each of its jobs at most once at a time.
type Service struct {
	dir      string
	logger   *slog.Logger
	jobs     map[string]Job
	budget   *container.Budget
	metrics  *metrics.Metrics
	registry *prometheus.Registry

	// Jobs live as long as the service, and not as long as the request that started them.
	ctx      context.Context
	shutdown context.CancelFunc
	watchers sync.WaitGroup

	mu   sync.Mutex
	runs map[string]*run // the latest of each job
}

type run struct {
	*container.Run
	ended bool // and its marker has been dealt with
	err   error
}

var errRunning = errors.New("the job is running already")

// NewService returns a service that has resumed the jobs which were running when it last
// stopped or crashed.
func NewService(dir string, logger *slog.Logger, jobs []Job) (*Service, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	s := &Service{
		dir: dir, logger: logger, jobs: map[string]Job{}, runs: map[string]*run{},
		budget:  container.NewBudget(container.BudgetConfig{Channels: 8, Bytes: 64 << 20}),
		metrics: metrics.New(metrics.Options{}), registry: prometheus.NewRegistry(),
	}
	s.registry.MustRegister(s.metrics)
	s.ctx, s.shutdown = context.WithCancel(context.Background())
	for _, job := range jobs {
		s.jobs[job.name] = job
		_, err := os.Stat(s.marker(job))
		if err == nil {
			err = s.start(job)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// marker is a file that exists while somebody wants the job to run. The job's state knows
// where to go on, but not whether to: a cancelled job has a state too.
func (s *Service) marker(job Job) string { return filepath.Join(s.dir, job.name+".wanted") }

// start runs job, from where its last run stopped if that did not succeed.
func (s *Service) start(job Job) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.runs[job.name]; last != nil && !last.ended {
		return errRunning
	}
	if err := os.WriteFile(s.marker(job), nil, 0o600); err != nil {
		return err
	}
	r := &run{}
	// The marker goes before the state does, or a crash between the two would start a job
	// that has succeeded afresh.
	r.Run = job.start(s, container.Hooks{Success: func(context.Context, container.Report) error { return s.unwant(job) }})
	s.runs[job.name] = r
	s.watchers.Go(func() {
		_, err := r.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ctx.Err() == nil {
			err = errors.Join(err, s.unwant(job))
		}
		r.ended, r.err = true, err
	})
	return nil
}

func (s *Service) unwant(job Job) error { return os.RemoveAll(s.marker(job)) }

// latest returns a copy of the job's latest run.
func (s *Service) latest(name string) (run, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.runs[name]; r != nil {
		return *r, true
	}
	return run{}, false
}

// Close rolls back the tasks under way, and waits for that. Their jobs resume at the next start.
func (s *Service) Close() {
	s.shutdown()
	s.watchers.Wait()
}
