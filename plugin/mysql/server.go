package mysql

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/internal/mysqlurl"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// A server is what the connections of one endpoint share.
type server struct {
	pool *sql.DB
	// address is nil for a host's pool.
	address *mysqlurl.Address
	writing bool

	// facts is set once there has been a connection.
	facts atomic.Pointer[facts]
	// baseTables holds, as SQL, the name of each table that is known to be no view.
	baseTables sync.Map
	// lacksMappings is set once a column has been seen of which mayLackMapping is true.
	lacksMappings atomic.Bool
	// noLoadData is set once LOAD DATA LOCAL has been refused.
	noLoadData atomic.Bool
}

// facts are the settings of a server, and of the driver, that no session changes.
type facts struct {
	mariaDB    bool
	database   string
	maxPacket  int
	foldsNames bool // table names are case-blind
	// locksCounter says that LOAD DATA keeps others out of a table with AUTO_INCREMENT.
	locksCounter bool
	hasVectors   bool
	// printsBits says that a computed BIT is sent as digits, and a stored one as bytes.
	printsBits bool
	// mergesHours says that a query's TIMESTAMP always goes by way of the wall clock.
	mergesHours bool
	// parsesTime says that the pool gives dates as time.Time, which not all of them are.
	parsesTime bool
}

// open is the [sqlcore.Driver].
func open(_ context.Context, at sqlcore.Endpoint[*sql.DB]) (*sqlcore.Database, error) {
	s := &server{pool: at.Pool, writing: at.Writing}
	db := &sqlcore.Database{Dialect: s.dialect(), Label: "MySQL", Connect: s.connect, Borrowed: at.Pool}
	if at.Pool != nil {
		return db, nil
	}
	var err error
	if s.address, err = mysqlurl.Parse(at.URL, at.Username, string(at.Password)); err != nil {
		return nil, err
	}
	s.address.Config.DialFunc = dial
	if s.pool, err = s.address.OpenDB(); err != nil {
		return nil, err
	}
	s.pool.SetMaxIdleConns(0) // the shared code keeps its own, and this way we say goodbye to the server
	db.Label, db.Close = s.address.Label(), s.pool.Close
	return db, nil
}

// dial reads ahead, since the driver would make a system call for every 4 KB.
func dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return bufferedConn{conn, bufio.NewReaderSize(conn, 64<<10)}, nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

const (
	setNames = "SET NAMES utf8mb4"
	// essentials are the settings that a job's own may not change.
	essentials = setNames + ", autocommit = 1, completion_type = 'NO_CHAIN'"

	// sessionSettings undoes what a server's own settings could do to a job.
	sessionSettings = essentials + ", " +
		// A result is whole, and the catalog is fresh.
		"sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, " +
		"/*!80003 information_schema_stats_expiry = 0, */" +
		// The server outwaits a slow writer, a rate limit or a pause; the job finds stalls
		// itself. The timeouts are the longest that a server on Windows takes.
		"/*M!100300 idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0, */" +
		"net_read_timeout = 2147483, net_write_timeout = 2147483, wait_timeout = 2147483"
)

func (s *server) connect(ctx context.Context) (sqlcore.Conn, error) {
	// A host's pool must not get back a session with our settings.
	c := &conn{server: s, std: stdsql.Conn{Classify: s.classify, Prepare: true, Spoiled: s.address == nil}}
	if err := c.login(ctx); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// start readies a new session.
func (c *conn) start(ctx context.Context) error {
	statements := []string{sessionSettings}
	if a := c.server.address; a != nil && len(a.Session) > 0 {
		statements = slices.Concat(statements, a.Session, []string{essentials})
	}
	for _, statement := range statements {
		if _, err := c.run(ctx, statement); err != nil {
			return err
		}
	}
	return c.learnFacts(ctx)
}

// login bounds the handshake too, where the driver bounds only the dialling.
func (c *conn) login(ctx context.Context) error {
	a := c.server.address
	if a == nil || a.Config.Timeout == 0 {
		return c.std.Take(ctx, c.server.pool)
	}
	bounded, cancel := context.WithTimeout(ctx, a.Config.Timeout)
	defer cancel()
	err := c.std.Take(bounded, c.server.pool)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return plugin.Transient(fmt.Errorf("no MySQL server answered within %v", a.Config.Timeout.Round(time.Millisecond)))
	}
	return err
}

func (c *conn) learnFacts(ctx context.Context) error {
	const query = "SELECT VERSION(), IFNULL(DATABASE(), ''), @@max_allowed_packet, @@lower_case_table_names, " +
		"@@innodb_autoinc_lock_mode, CAST('2000-01-01' AS DATE), CONNECTION_ID()"
	return c.ask(ctx, query, nil, func(row []plugin.Value) error {
		var major, minor, patch int
		_, _ = fmt.Sscanf(row[0].String(), "%d.%d.%d", &major, &minor, &patch)
		mariaDB, version := strings.Contains(row[0].String(), "MariaDB"), 10000*major+100*minor+patch
		c.id, c.facts = integer(row[6]), &facts{
			mariaDB:      mariaDB,
			hasVectors:   !mariaDB && major >= 9 || version >= 11_07_00,
			printsBits:   mariaDB || major == 8 && version < 8_00_28,
			mergesHours:  !mariaDB && version < 8_00_26,
			database:     row[1].String(),
			maxPacket:    int(integer(row[2])),
			foldsNames:   integer(row[3]) != 0,
			locksCounter: integer(row[4]) != 2,
			parsesTime:   row[5].Kind() == plugin.KindInstant,
		}
		c.server.facts.Store(c.facts)
		return nil
	})
}
