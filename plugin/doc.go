// Package plugin holds all that the author of a Reader, Transformer or Writer needs.
//
// A [Reader] or [Writer] is only configuration. Its Open changes nothing outside and
// returns one run's state as a struct of funcs, a [Source] or a [Sink], whose nil fields
// are skipped. A wrapper copies the struct and replaces one field, so it cannot hide a
// capability. [ReaderFunc], [TransformerFunc] and [WriterFunc] make the easy case one line.
//
// Plugins classify their errors, with [BadRecord] and [Transient]; any other error is
// fatal. The engine decides what follows. Batching, limits, retries, counters and error
// context are the engine's work, never a plugin's.
//
// Connectors that learn their columns at run time exchange a [Record], whose values
// change kind only through a [Converter]. [ReadAs] and [WriteAs] bind such connectors to
// a host's own struct, [AsRecords] makes one of a reader of structs, and a [Registry] gives
// them names in job files.
package plugin
