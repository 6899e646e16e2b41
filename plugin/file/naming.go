package file

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// Naming names files Prefix, Separator, an ID, and Suffix.
type Naming struct {
	// Prefix and Separator are by default "part" and "-". With a Prefix, the writer's Path is
	// always a directory, which all tables share.
	Prefix, Separator string
	ID                IDForm
	// Suffix is by default that of the format and the compression, if the ID is [IDNumbered].
	Suffix string
	// SkipEmpty writes no file for a table without records, instead of one with only a header.
	SkipEmpty bool
}

// An IDForm is that of the part of a name that differs from file to file and from run to run.
type IDForm uint8

// The forms of an ID.
const (
	// IDNumbered is the file's number and the run's id, as in "00001-3k9d0x7q2m5v8b1c".
	IDNumbered IDForm = iota
	// IDUUID has the form of one, with underscores for its hyphens, as in DataX.
	IDUUID
	// IDHex is 32 hexadecimal digits.
	IDHex
)

func (n Naming) validate() error {
	if strings.ContainsAny(n.Prefix+n.Separator+n.Suffix, `/\`) {
		return plugin.BadParam("fileName", "%q is more than a name; put the directory in the path", n.Prefix+n.Separator+n.Suffix)
	}
	return nil
}

// name returns the name of the file with this number, out of so many.
func (n Naming) name(runID string, number, files int) string {
	id := fmt.Sprintf("%0*d-%s", max(5, len(fmt.Sprint(files))), number, runID)
	if n.ID != IDNumbered {
		run := sha256.Sum256([]byte(runID))
		id = fmt.Sprintf("%x%08x", run[:12], number)
	}
	if n.ID == IDUUID {
		id = strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "_")
	}
	return n.Prefix + n.Separator + id + n.Suffix
}

// pattern matches the names that n gives in any run, and those that DataX gave.
func (n Naming) pattern() *regexp.Regexp {
	id := `\d{5,}-[a-z0-9]{16}`
	if n.ID != IDNumbered {
		id = `([0-9a-f]{32}(_\d+)?|[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12})`
	}
	return regexp.MustCompile("^" + regexp.QuoteMeta(strings.ToValidUTF8(n.Prefix+n.Separator, "\uFFFD")) + id + regexp.QuoteMeta(strings.ToValidUTF8(n.Suffix, "\uFFFD")) + "$")
}
