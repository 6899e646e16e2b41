package mysql

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// The server's error numbers, by their names in its sources.
const (
	erCheckRead              = 1020 // a write conflict, under the snapshot isolation of MariaDB 11.6 and later
	erConCount               = 1040
	erUnknownCom             = 1047 // also a Galera node that is not ready
	erNonUniq                = 1052
	erServerShutdown         = 1053
	erDupEntry               = 1062
	erParse                  = 1064
	erNoSuchThread           = 1094
	erKillDenied             = 1095
	erTooBigRowSize          = 1118
	erDBAccessDenied         = 1044
	erTableAccessDenied      = 1142
	erNotAllowedCommand      = 1148
	erNetPacketTooLarge      = 1153
	erErrorDuringCommit      = 1180
	erTooManyUserConnections = 1203
	erLockWaitTimeout        = 1205
	erUserLimitReached       = 1226
	erSubqueryNo1Row         = 1242
	erCutValueGroupConcat    = 1260
	erDataTruncated          = 1265
	erInvalidCharacterString = 1300
	erPacketOverflowed       = 1301
	erIncorrectValueForField = 1366
	erViewCheckFailed        = 1369
	erWrongValueForType      = 1411
	erTableDefChanged        = 1412
	erNoPartitionForValue    = 1526
	erBinlogUnsafe           = 1592
	erNeedReprepare          = 1615
	erSignalException        = 1644
	erConnectionKilled       = 1927 // MariaDB
	erResultIncomplete       = 1931 // MariaDB
	erGISInvalidData         = 3037
	erRollbackDuringCommit   = 3101
	erWrongSRID              = 3643
	erIndexTruncated         = 3751
	erCheckViolated          = 3819
	erTooManyIndexValues     = 3905
	erIndexValuesTooLong     = 3906
	erClientLocalDisabled    = 3948
	erImpossibleConversion   = 3988
	erInteractionTimeout     = 4031 // in MariaDB, a trigger that is missing
	erLoadInfileDisabled     = 4166 // MariaDB
	erNotVector              = 6136
)

// number returns the server's number for err, or zero.
func number(err error) uint16 {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return server.Number
	}
	return 0
}

// classify marks an error as [sqlcore.Conn] demands.
func (s *server) classify(err error) error {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case errors.Is(err, mysql.ErrInvalidConn):
		return plugin.Transient(fmt.Errorf("the connection to the server was lost: %w", err))
	case !ok:
		return stdsql.Classify(err)
	}
	switch server.Number {
	case erCheckRead, erConCount, erUnknownCom, erServerShutdown, erErrorDuringCommit, erTooManyUserConnections, erLockWaitTimeout,
		erUserLimitReached, erTableDefChanged, erNeedReprepare, erConnectionKilled, erRollbackDuringCommit:
		return plugin.Transient(err)
	case erInteractionTimeout:
		if f := s.facts.Load(); f != nil && !f.mariaDB {
			return plugin.Transient(err)
		}
	case erTooBigRowSize, erDataTruncated, erIncorrectValueForField, erViewCheckFailed, erNoPartitionForValue,
		erInvalidCharacterString, erSignalException, erGISInvalidData, erWrongSRID, erCheckViolated, erImpossibleConversion,
		erIndexTruncated, erTooManyIndexValues, erIndexValuesTooLong, erNotVector, erWrongValueForType:
		return plugin.BadRecord("", err)
	case erNonUniq, erNetPacketTooLarge: // their states suggest a bad value and a lost connection
		return err
	}
	state := string(server.SQLState[:])
	if strings.HasPrefix(state, "45") { // a trigger's SIGNAL with a number of its own
		return plugin.BadRecord("", err)
	}
	return stdsql.ClassifyState(state, err)
}

// columnInMessage finds the column in the messages of MySQL and MariaDB about a value,
// a JSON check and a foreign key.
var columnInMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)column (?:'(.+)'|`.+`\\.`(.+)`) at row \\d+$|^Column '(.+)' cannot be null|FOREIGN KEY \\(`([^`]+)`\\)")
})

// refusal makes a server's complaint about a row name the column, if it can, and drops the
// row's number, which counts within one statement.
func refusal(err *mysql.MySQLError) error {
	column := ""
	if match := columnInMessage().FindStringSubmatch(err.Message); match != nil {
		column = match[1] + match[2] + match[3] + match[4]
		if match[1]+match[2] != "" {
			err = &mysql.MySQLError{Number: err.Number, SQLState: err.SQLState, Message: err.Message[:strings.LastIndex(err.Message, " at row ")]}
		}
	}
	return plugin.BadRecord(column, err)
}

// explain improves the error of a statement that stores rows.
func explain(err error) error {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if ok && plugin.IsBadRecord(err) {
		return refusal(server)
	}
	return err
}
