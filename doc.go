// Package sluice is the overview of Sluice, a library that moves records from a source to
// a target inside your own program. It has no code; start with package container.
//
// # A job
//
// A job is a reader, any transformers and a writer, for one record type:
//
//	job := container.Job[Order]{
//		Reader:   plugin.ReadAs[Order](postgres.NewReader(postgres.ReaderConfig{URL: url, Table: "orders"})),
//		Writer:   plugin.WriteAs[Order](file.NewWriter(file.WriterConfig{Path: "orders.csv.gz"})),
//		Channels: 4,
//	}
//	report, err := job.Run(ctx)
//
// The type is your own, or plugin.Record, a row with a schema, which is what connectors
// and job files use. In a unit test, swap the connectors for those of plugin/stream.
//
// # How it runs
//
// The reader divides its source into splits: key ranges, byte ranges. Each split becomes a
// task, which is read, transformed and written in one transaction; it is the unit of retry
// and resume. Tasks are dealt into task groups, which can run in other processes. The
// tasks, groups and schemas of a run are its plan, which is plain data that hooks may edit.
//
// A running task has a channel: a queue between one reader and one writer, bounded in
// records and bytes, and paced by any limits. The job's Channels is thus its parallelism.
// Records cross in batches, which are recycled, so a warm job allocates nothing per record
// and a writer must copy what it keeps. A full channel blocks the reader. Order is kept
// within a task.
//
// # What becomes of a record
//
// Each record that is read is written, filtered by a transformer (plugin.ErrSkip), or
// rejected because it cannot be read, converted or stored without a change. By default the
// first reject fails the job, with an error that names the record; an ErrorLimit allows
// some. The report counts as written only what was committed.
//
// A transient error retries the task, but only where that cannot double a record. Any
// other error, a panic, or the end of ctx stops the job and rolls back its open
// transactions. With State, running it again does only the unfinished tasks. When Run
// returns, no goroutine or connection is left.
//
// # Packages
//
//   - container: Job, Hooks, Plan and Report. Beneath it are state stores, verification, and
//     adapters for Prometheus, OpenTelemetry and Temporal.
//   - plugin: Reader, Transformer, Writer and Record. Beneath it are the connectors, the
//     transformers, the in-memory plugins (stream) and the conformance suite (plugintest).
//   - config: DataX job files in, jobs out.
//   - channel: the bounded queue and the rate limiter, useful by themselves.
//   - exchanger: one attempt at one task, and the types of its buffer, counts and rejects.
//   - cmd/cli: the sluice command, for building with your own plugins.
//
// A program links only the connectors that it imports, and importing one changes nothing.
package sluice
