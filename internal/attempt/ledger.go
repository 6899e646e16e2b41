package attempt

import (
	"encoding/json"
	"fmt"
)

// ledgerVersion is the version of a ledger entry's format.
const ledgerVersion = 1

type ledgerEntry[Counts any] struct {
	Version int    `json:"version"`
	Counts  Counts `json:"counts"`
}

// FormatLedgerEntry returns the entry that holds an attempt's counts.
func FormatLedgerEntry[Counts any](counts Counts) []byte {
	text, _ := json.Marshal(ledgerEntry[Counts]{ledgerVersion, counts}) // numbers cannot fail
	return text
}

// ParseLedgerEntry reverses [FormatLedgerEntry].
func ParseLedgerEntry[Counts any](text []byte) (Counts, error) {
	var entry ledgerEntry[Counts]
	if err := json.Unmarshal(text, &entry); err != nil {
		return entry.Counts, fmt.Errorf("ledger entry: %w", err)
	}
	if entry.Version != ledgerVersion {
		return entry.Counts, fmt.Errorf("the ledger entry has format version %d, and this release reads %d", entry.Version, ledgerVersion)
	}
	return entry.Counts, nil
}
