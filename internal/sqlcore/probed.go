package sqlcore

import (
	"context"
	"errors"
	"fmt"
)

// probed returns a driver that refuses a database unless each query gives 0 there, which is
// what preSql means to DataX's readers.
func probed[Pool comparable](driver Driver[Pool], queries []string) Driver[Pool] {
	return func(ctx context.Context, at Endpoint[Pool]) (*Database, error) {
		db, err := driver(ctx, at)
		if err != nil {
			return nil, err
		}
		s := &server{Database: db}
		err = s.with(ctx, func(c Conn) error {
			for _, query := range queries {
				if query = trimStatement(query); query == "" {
					continue
				}
				if _, err := c.Describe(ctx, query); err != nil {
					return fmt.Errorf("a reader's preSql must be a query, and %s is none: %w", excerpt(query), err)
				}
				row, err := firstRow(ctx, c, query, &filter{})
				if err != nil {
					return err
				}
				if row == nil || row[0].Text != "0" {
					return fmt.Errorf("%s is not ready to be read: preSql %s did not give 0", db.Label, excerpt(query))
				}
			}
			return nil
		})
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.closeIdle()
		return db, nil
	}
}
