// Package sparkplan finds the scans in the plans of Spark's event log, and reads filters in the notation of those plans.
package sparkplan

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/sqltext"
)

// startEvent comes once for each query. The events of adaptive execution only repeat its plan.
const startEvent = "SparkListenerSQLExecutionStart"

// IsStart tells, without decoding a line, whether it may be the start of a query. Few lines are.
func IsStart(line []byte) bool { return bytes.Contains(line, []byte(startEvent)) }

type event struct {
	Event         string
	Time          float64
	SparkPlanInfo node
}

type node struct {
	NodeName     string
	SimpleString string
	Metadata     struct{ Location, DataFilters, PartitionFilters string }
	Children     []node
}

// Scans returns what the query that starts in an event reads. They are none for any other event.
func Scans(line []byte) (scans []filter.Scan, at time.Time, err error) {
	var e event
	if err := json.Unmarshal(line, &e); err != nil {
		return nil, at, err
	}
	if !strings.HasSuffix(e.Event, startEvent) {
		return nil, at, nil
	}
	at = time.UnixMilli(int64(e.Time))
	return e.SparkPlanInfo.appendScans(nil, at), at, nil
}

func (n *node) appendScans(scans []filter.Scan, at time.Time) []filter.Scan {
	// Beneath these stands a plan that does not run again.
	if strings.HasPrefix(n.NodeName, "Reused") || strings.HasPrefix(n.NodeName, "InMemoryTableScan") || strings.HasPrefix(n.NodeName, "Scan In-memory") {
		return scans
	}
	if scan, isScan := n.fileScan(); isScan {
		scans = append(scans, scan)
	} else if scan, isScan := n.icebergScan(at); isScan {
		scans = append(scans, scan)
	}
	for i := range n.Children {
		scans = n.Children[i].appendScans(scans, at)
	}
	return scans
}

// fileScan goes by the metadata, since a node's own text cuts each list at 100 characters.
func (n *node) fileScan() (filter.Scan, bool) {
	index, location, hasPaths := strings.Cut(n.Metadata.Location, "[")
	location = strings.TrimSuffix(location, "]")
	// The scans of DELETE, UPDATE and MERGE are learnt from their commits.
	isWrite := strings.HasPrefix(index, "TahoeBatchFileIndex")
	if !hasPaths || isWrite || strings.Contains(location, "_delta_log") {
		return filter.Scan{}, false
	}
	where := filter.All(scanCondition(withoutBrackets(n.Metadata.DataFilters)), scanCondition(withoutBrackets(n.Metadata.PartitionFilters)))
	return filter.Scan{Table: filter.Table{Location: location}, Where: where}, true
}

func withoutBrackets(list string) string {
	return strings.TrimSuffix(strings.TrimPrefix(list, "["), "]")
}

// Newer releases of Iceberg describe a scan in the first way, and older ones in the second.
var icebergScans = []*regexp.Regexp{
	regexp.MustCompile(`(?s)IcebergScan\(table=([^,]+),.*? filters=(.*), runtimeFilters=`),
	regexp.MustCompile(`(?s)\] (\S+) (?:\(branch=[^)]*\) )?\[filters=(.*?)(?:, groupedBy=[^\]]*)?\](?: RuntimeFilters|$)`),
}

func (n *node) icebergScan(at time.Time) (filter.Scan, bool) {
	if !strings.HasPrefix(n.NodeName, "BatchScan") {
		return filter.Scan{}, false
	}
	for _, form := range icebergScans {
		found := form.FindStringSubmatch(n.SimpleString)
		if found == nil {
			continue
		}
		name := strings.Clone(found[1])
		table := filter.Table{Name: strings.Split(strings.ToLower(name), ".")}
		if strings.Contains(name, "/") {
			table = filter.Table{Location: name}
		}
		return filter.Scan{Table: table, Where: sqltext.Condition(found[2], at)}, true
	}
	return filter.Scan{}, false
}
