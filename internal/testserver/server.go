package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
)

// A Kind is a make of database server.
type Kind string

// The servers that this package can start.
const (
	Postgres Kind = "postgres"
	MariaDB  Kind = "mariadb"
	MySQL    Kind = "mysql"
)

// The account, with every privilege, that each server has.
const (
	User     = "sluice"
	Password = "not-a-secret"
)

// Options adjusts a database server.
type Options struct {
	// Args are added to the server's command line, and override ours:
	// "--max_connections=5", "--local-infile=0".
	Args []string
	// Durable keeps the server's own settings for syncing and memory, as
	// benchmarks want. Otherwise it is small and survives only its own crash,
	// not the machine's.
	Durable bool
}

// A Server is a running database server.
type Server struct {
	*Process
	Kind Kind

	client string // the path of its command-line client
}

var shared = map[Kind]func() (*Server, error){
	Postgres: startOnce(Postgres),
	MariaDB:  startOnce(MariaDB),
	MySQL:    startOnce(MySQL),
}

func startOnce(kind Kind) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) { return Start(kind, Options{}) })
}

// Shared returns the server that all tests of this binary share, starting it
// on first use. Tests neither stop it nor change its global settings.
func Shared(t testing.TB, kind Kind) *Server {
	t.Helper()
	s, err := shared[kind]()
	assert.NoError(t, err)
	return s
}

// Dedicated starts a server that lasts as long as the test, for one that needs
// other [Options.Args], a crash or a restart. It takes seconds.
func Dedicated(t testing.TB, kind Kind, args ...string) *Server {
	t.Helper()
	s, err := Start(kind, Options{Args: args})
	assert.NoError(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Start starts a server for a caller that is not a test, and that calls
// [Process.Stop].
func Start(kind Kind, opts Options) (*Server, error) {
	s := &Server{Kind: kind}
	describe := s.mysqlProgram
	if kind == Postgres {
		describe = s.postgresProgram
	}
	program, err := describe(opts)
	if err != nil {
		return nil, err
	}
	program.Ready = func(addr string) error {
		if err := accepts(addr); err != nil {
			return err
		}
		return kind.administer(addr, "select 1")
	}
	if s.Process, err = Launch(program); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) postgresProgram(opts Options) (Program, error) {
	initdb, err := FindProgram("initdb")
	if err != nil {
		return Program{}, err
	}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return Program{}, err
	}
	bin := filepath.Dir(initdb)
	s.client = filepath.Join(bin, "psql")
	command := func(dir string, port int) (*exec.Cmd, error) {
		data, password := filepath.Join(dir, "data"), filepath.Join(dir, "password")
		install := exec.Command(initdb, "-D", data, "-U", User, "--pwfile", password,
			"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
		args := []string{"-D", data, "-h", host, "-p", strconv.Itoa(port), "--unix_socket_directories=", "--timezone=UTC"}
		if !opts.Durable {
			args = append(args, "--fsync=off", "--full_page_writes=off", "--max_connections=200", "--jit=off")
		}
		serve := exec.Command(filepath.Join(bin, "postgres"), append(args, opts.Args...)...)
		for _, cmd := range []*exec.Cmd{install, serve} {
			if err := dropRoot(cmd, dir); err != nil {
				return nil, err
			}
		}
		if err := os.WriteFile(password, []byte(Password), 0o644); err != nil {
			return nil, err
		}
		return serve, installOnce(data, install)
	}
	// SIGQUIT is as abrupt as a crash, but also ends the backends, which leave
	// the process group, and frees shared memory.
	return Program{Command: command, kill: syscall.SIGQUIT}, nil
}

const createAccount = "CREATE USER IF NOT EXISTS '" + User + "'@'%' IDENTIFIED BY '" + Password + "';\n" +
	"GRANT ALL ON *.* TO '" + User + "'@'%' WITH GRANT OPTION;\n"

func (s *Server) mysqlProgram(opts Options) (Program, error) {
	server, installer, err := s.findMySQL()
	if err != nil {
		return Program{}, err
	}
	command := func(dir string, port int) (*exec.Cmd, error) {
		data, account := filepath.Join(dir, "data"), filepath.Join(dir, "account.sql")
		common := func(args ...string) []string {
			all := []string{"--no-defaults", "--datadir=" + data, "--tmpdir=" + dir}
			if os.Geteuid() == 0 {
				all = append(all, "--user=root")
			}
			if !opts.Durable {
				all = append(all, "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0",
					"--innodb-flush-method=nosync", "--innodb-use-native-aio=0", "--performance-schema=0")
			}
			return append(all, args...)
		}
		install := common("--auth-root-authentication-method=socket", "--skip-test-db", "--skip-name-resolve")
		// The socket's name is relative, since its length is limited.
		serve := common("--bind-address="+host, "--port="+strconv.Itoa(port), "--socket=mysql.sock", "--init-file="+account,
			"--skip-name-resolve", "--character-set-server=utf8mb4", "--default-time-zone=+00:00", "--local-infile=1", "--max-connections=200")
		if s.Kind == MySQL {
			install = common("--initialize-insecure")
			serve = append(serve, "--mysqlx=OFF", "--skip-log-bin")
		}
		if err := os.WriteFile(account, []byte(createAccount), 0o644); err != nil {
			return nil, err
		}
		return exec.Command(server, append(serve, opts.Args...)...), installOnce(data, exec.Command(installer, install...))
	}
	return Program{Command: command}, nil
}

func (s *Server) findMySQL() (server, installer string, err error) {
	if s.Kind == MySQL {
		server = os.Getenv("SLUICE_MYSQLD")
		if server == "" {
			return "", "", fmt.Errorf("MySQL 8, which is %w: set SLUICE_MYSQLD to the path of its mysqld", ErrMissing)
		}
		s.client = filepath.Join(filepath.Dir(server), "mysql")
		if _, err := exec.LookPath(s.client); err != nil {
			s.client = "mysql"
		}
		return server, server, nil
	}
	s.client = "mariadb"
	if server, err = FindProgram("mariadbd"); err != nil {
		return "", "", err
	}
	installer, err = FindProgram("mariadb-install-db")
	return server, installer, err
}

func installOnce(data string, install *exec.Cmd) error {
	if _, err := os.Stat(data); err == nil {
		return nil
	}
	if out, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", install.Path, err, out)
	}
	return nil
}
