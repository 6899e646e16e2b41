// Package config turns job files into jobs. The format is DataX's, as JSON or YAML.
//
// A [Loader] knows only the plugins in its registry, so a host links only those that it
// chooses. It reports all of a file's faults at once, as [Faults], each with its line and
// key. What it returns are ordinary [container.Job] values, to which a host adds its own
// logger, hooks and budget.
//
// A job file can read any file and run any SQL that the process can. Load only files that
// you would run as programs.
package config
