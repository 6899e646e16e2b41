package main

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
)

// A Status is the answer to every request about a job.
type Status struct {
	Ended bool   `json:"ended"`
	Error string `json:"error,omitempty"`
	container.Snapshot
}

// Handler returns the service's routes.
func (s *Service) Handler() http.Handler {
	plain := func(do func(*container.Run)) http.HandlerFunc {
		return s.steer(func(run *container.Run, _ *http.Request) error { do(run); return nil })
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /jobs/{name}", s.handleStart)
	mux.HandleFunc("GET /jobs/{name}", s.handleStatus)
	mux.HandleFunc("POST /jobs/{name}/pause", plain((*container.Run).Pause))
	mux.HandleFunc("POST /jobs/{name}/resume", plain((*container.Run).Resume))
	mux.HandleFunc("POST /jobs/{name}/cancel", plain((*container.Run).Cancel))
	mux.HandleFunc("PUT /jobs/{name}/limits", s.steer(setLimits))
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 1<<10))
}

func (s *Service) handleStart(w http.ResponseWriter, r *http.Request) {
	job, defined := s.jobs[r.PathValue("name")]
	if !defined {
		http.Error(w, "there is no such job", http.StatusNotFound)
		return
	}
	switch err := s.start(job); {
	case errors.Is(err, errRunning):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		s.handleStatus(w, r)
	}
}

func (s *Service) handleStatus(w http.ResponseWriter, r *http.Request) {
	run, started := s.latest(r.PathValue("name"))
	if !started {
		http.Error(w, "no such job has been started", http.StatusNotFound)
		return
	}
	status := Status{Ended: run.ended, Snapshot: run.Snapshot()}
	if run.err != nil {
		status.Error = run.err.Error()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // it fails only if the caller has gone
}

func (s *Service) steer(change func(*container.Run, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if run, started := s.latest(r.PathValue("name")); started {
			if err := change(run.Run, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
		}
		s.handleStatus(w, r)
	}
}

func setLimits(run *container.Run, r *http.Request) error {
	var limits channel.Limits
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields() // or a misspelt key would lift the limit
	if err := body.Decode(&limits); err != nil {
		return err
	}
	run.SetLimits(limits)
	return nil
}
