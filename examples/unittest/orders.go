// Package unittest shows how a service tests its pipeline without a database: the job is
// built from a reader and a writer that it is given, and the test gives it stream plugins.
package unittest

import (
	"context"
	"errors"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
)

// An Order is the service's own record.
type Order struct {
	ID     int64
	Amount float64
}

// PaidOrders copies the orders that have an amount, and bears a few that make no sense.
func PaidOrders(from plugin.Reader[Order], to plugin.Writer[Order]) container.Job[Order] {
	return container.Job[Order]{
		Reader:       from,
		Transformers: []plugin.Transformer[Order]{plugin.TransformerFunc[Order](keepPaid)},
		Writer:       to,
		Channels:     4,
		ErrorLimit:   container.ErrorLimit{Records: 10},
	}
}

func keepPaid(_ context.Context, o *Order) error {
	switch {
	case o.Amount == 0:
		return plugin.ErrSkip
	case o.Amount < 0:
		return plugin.BadRecord("Amount", errors.New("it is negative"))
	default:
		return nil
	}
}
