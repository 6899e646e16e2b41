// Bento is the rival Go library, with only the components that the benchmark uses. It has a
// module of its own, so that nothing else waits for it to build.
package main

import (
	"context"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
	_ "github.com/warpstreamlabs/bento/public/components/io"
	_ "github.com/warpstreamlabs/bento/public/components/pure"
	_ "github.com/warpstreamlabs/bento/public/components/pure/extended" // Parquet
	_ "github.com/warpstreamlabs/bento/public/components/sql/base"
	"github.com/warpstreamlabs/bento/public/service"
	_ "modernc.org/sqlite"
)

func main() { service.RunCLI(context.Background()) }
