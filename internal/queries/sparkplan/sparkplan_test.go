package sparkplan_test

import (
	"encoding/json"
	"testing"

	"github.com/maintainer/maintainer/internal/queries/sparkplan"
	"github.com/maintainer/maintainer/internal/testutil/fuzztest"
	"github.com/maintainer/maintainer/internal/testutil/querytest"
)

// Most of these are as Spark 4.2 printed them.
var filters = map[string]string{
	`isnotnull(id#255L), (id#255L = 5)`:                                                `id = 5`,
	`name#533 IN (c1,a, b)), (k#1 = 2)`:                                                `k = 2 & name in c1,a,b)`,
	`id#615L INSET 1, 10, 11, (3 < k#2)`:                                               `id in 1,10,11 & k > 3!`,
	`id#1 IN (1,2, ... 15 more fields)`:                                                `id in 17 values`,
	`(ts#702 >= 2023-11-15 00:00:00), (ts#702 < 2023-11-15 03:00:00), NOT (k#700 = 3)`: `k != & ts between 2023-11-15 00:00:00,2023-11-15 03:00:00!`,
	`((device#788.os = o1) OR ((price#789 > 2.50) AND (lower(name#785) = c3)))`:        `device.os = o1 | name function & price > 2.50!`,
	`StartsWith(name#870, c1), flag#875, EndsWith(url#1216, 1), (k#1215 <=> 2)`:        `flag = true & k = 2 & name prefix c1 & url function`,
	`(isnull(k#953) OR (cast(ts#955 as date) = 2023-11-15))`:                           `k null | day(ts) = 2023-11-15`,
	`(id#1462L IN (3,4) AND (name#1464 > c))`:                                          `id in 3,4 & name > c!`,
	`((id#1939L = kk#1938L) AND (k#1940 >= 0))`:                                        `id join & k > 0 & kk join`,
	`(name#1 = salt AND pepper, ground), (My Col#2 = order #5)`:                        `My Col = order #5 & name = salt AND pepper, ground`,
	`(id#1121L = Subquery subquery#1120, [id=#449])`:                                   `id function & id= function & subquery function`,
	`((id#1 % 2) = 0), (cast(k#2 as bigint) = 7)`:                                      `id function & k function`,
	`(id#1 = 5), (name#2 = cut sho...`:                                                 `id = 5...`,
	``:                                                                                 ``,
}

func TestFilters(t *testing.T) {
	for text, want := range filters {
		if got := querytest.DescribeCondition(sparkplan.Condition(text)); got != want {
			t.Errorf("%s\n gives %s\n want  %s", text, got, want)
		}
	}
}

type object = map[string]any

func fileScan(location string) object {
	metadata := object{"Location": location, "DataFilters": "[isnotnull(a#3), isnotnull(b#4), (a#3 < b#4), (id#1 = Brand#23)]", "PartitionFilters": "[isnotnull(day#2), (day#2 = 2024-01-02)]"}
	return object{"nodeName": "Scan parquet ", "metadata": metadata}
}

func TestOnlyTheScansThatAQueryRunsAreFound(t *testing.T) {
	own := fileScan("PreparedDeltaFileIndex(1 paths)[s3a://lake/events]")
	plan := object{"nodeName": "Union", "children": []object{
		own,
		fileScan("TahoeBatchFileIndex(1 paths)[s3a://lake/events]"),
		fileScan("DeltaLogFileIndex(2 paths)[s3a://lake/events/_delta_log/00000000000000000000.json, ...]"),
		{"nodeName": "ReusedExchange", "children": []object{own}},
		{"nodeName": "InMemoryTableScan", "children": []object{own}},
		{"nodeName": "BatchScan ice.db.Events", "simpleString": "BatchScan ice.db.Events[id#29L] IcebergScan(table=ice.db.Events, schemaId=0, snapshotId=23, " +
			"branch=null, filters=id IS NOT NULL, day = 19724, name IN ('c1', 'a, b)'), runtimeFilters=, groupedBy=) RuntimeFilters: []"},
		{"nodeName": "BatchScan db.old", "simpleString": "BatchScan db.old[id#1L] db.old (branch=null) [filters=id > 3, groupedBy=] RuntimeFilters: []"},
	}}
	for event, want := range map[string]string{
		"SparkListenerSQLExecutionStart":          "s3a://lake/events{a function & b function & day = 2024-01-02 & id = Brand#23} ice.db.events{day = 19724 & name in c1,a, b)} db.old{id > 3!}",
		"SparkListenerSQLAdaptiveExecutionUpdate": "",
	} {
		line, err := json.Marshal(object{"Event": "org.apache.spark.sql.execution.ui." + event, "sparkPlanInfo": plan, "time": 1700000000000})
		if err != nil {
			t.Fatal(err)
		}
		scans, at, err := sparkplan.Scans(line)
		if got := querytest.Describe(scans...); got != want || err != nil || want != "" && at.Unix() != 1700000000 {
			t.Errorf("%s gives %s at %v, and %v; want %s", event, got, at, err, want)
		}
	}
}

func FuzzCondition(f *testing.F) {
	fuzztest.LimitMinimizing(f)
	for text := range filters {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		branches, _ := sparkplan.Condition(text).Branches()
		if len(branches) == 0 {
			t.Error("a condition has no branch")
		}
		for _, branch := range branches {
			for _, term := range branch {
				if len(term.Column) == 0 || term.Op.IsEquality() && term.Count < 1 {
					t.Errorf("a term is %+v", term)
				}
			}
		}
	})
}
