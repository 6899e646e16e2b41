package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/plugin"
)

// FuzzNumeric checks the binary form against pgx's, in both directions.
func FuzzNumeric(f *testing.F) {
	for _, seed := range []string{"0", "-1.5", "0.00001230", "10000", "99999999.99990", "1e40", "NaN"} {
		f.Add(seed)
	}
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, text string) {
		v, ok := plugin.Parse(plugin.KindDecimal, []byte(text))
		if !ok || len(v.Bytes()) > 200 || strings.Trim(v.String(), "-0.") == "" {
			return
		}
		ours, err := appendNumeric(nil, v.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		var n pgtype.Numeric
		if err := types.Scan(pgtype.NumericOID, pgtype.BinaryFormatCode, ours, &n); err != nil {
			t.Fatal(err)
		}
		theirs, err := types.Encode(pgtype.NumericOID, pgtype.BinaryFormatCode, n, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, raw := range [][]byte{ours, theirs} {
			if got := string(appendNumericText(nil, raw)); got != v.String() {
				t.Errorf("%s became %s", v, got)
			}
		}
	})
}
