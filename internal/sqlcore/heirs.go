package sqlcore

import (
	"fmt"
	"slices"
)

// A place is a table in one of a job's databases.
type place struct {
	*server
	Name
}

// separateHeirs has a table give only its own rows if those that inherit from it are read
// too, so that no row comes twice.
func separateHeirs(relations []*relation) error {
	read := map[place]bool{}
	for _, r := range relations {
		if r.table != nil {
			read[place{r.server, r.table.Name}] = true
		}
	}
	for _, r := range relations {
		isRead := func(heir Name) bool { return read[place{r.server, heir}] }
		if r.table == nil || !slices.ContainsFunc(r.table.Heirs, isRead) {
			continue
		}
		for _, heir := range r.table.Heirs {
			if !isRead(heir) {
				return fmt.Errorf("table %s includes the rows of the tables that inherit from it, and the job has some of those but not %s; name all of them or none", r.table.Name, heir)
			}
		}
		r.from = "ONLY " + r.from
	}
	return nil
}
