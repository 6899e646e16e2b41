package verify

// WithMemory makes small tables as hard to search as large ones.
func WithMemory(options Options, bytes int) Options {
	options.memory = bytes
	return options
}
