package lab

import (
	"encoding/json"
	"os/exec"
)

// An Object is a part of a job file or of a peer's configuration.
type Object = map[string]any

// Plugin returns a reader, transformer or writer of a job file.
func Plugin(name string, parameter Object) Object {
	return Object{"name": name, "parameter": parameter}
}

// Tool returns the entrant that runs the commands all at once.
func Tool(name string, commands ...*exec.Cmd) Entrant {
	e := Entrant{Tool: name}
	for _, cmd := range commands {
		e.Pipelines = append(e.Pipelines, Pipeline{cmd})
	}
	return e
}

// Sluice returns the command of this checkout with arguments, or of the program that
// [Lab.Program] names.
func (l *Lab) Sluice(args ...string) *exec.Cmd {
	if l.Program == "" {
		l.Program = l.Build("../cmd/sluice")
	}
	return exec.Command(l.Program, args...)
}

// Copy returns "sluice copy" on two channels.
func (l *Lab) Copy(args ...string) *exec.Cmd {
	return l.Sluice(append([]string{"copy", "--channels=2"}, args...)...)
}

// FileJob returns "sluice run" on two channels, from one file to another. Core may be nil.
func (l *Lab) FileJob(from, to string, core Object, transformers ...Object) *exec.Cmd {
	return l.Sluice("run", l.WriteJSON(".json", Object{"core": core, "job": Object{
		"setting": Object{"speed": Object{"channel": 2}},
		"content": []Object{{
			"reader":      Plugin("filereader", Object{"path": from}),
			"transformer": transformers,
			"writer":      Plugin("filewriter", Object{"path": to}),
		}},
	}}))
}

// WriteJSON saves an object under a new name with the suffix, and returns its path.
func (l *Lab) WriteJSON(suffix string, o Object) string {
	var text []byte
	l.Do(func() (err error) {
		text, err = json.Marshal(o)
		return err
	})
	return l.Write(suffix, string(text))
}

// FilterAndCut is the typed CSV job: it drops about a tenth of the orders, and cuts a text.
// It returns the job's transformer, and the same as a DuckDB query.
func FilterAndCut(orders string) (transformer Object, query string) {
	return Plugin("expr", Object{"filter": "amount >= 1000", "set": Object{"email": "substr(email, 0, 12)"}}),
		"(select * replace (substr(email, 1, 12) as email) from " + orders + " where amount >= 1000)"
}
