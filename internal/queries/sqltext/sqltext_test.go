package sqltext_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/queries/sqltext"
	"github.com/maintainer/maintainer/internal/testutil/fuzztest"
	"github.com/maintainer/maintainer/internal/testutil/querytest"
)

var now = time.Date(2030, 1, 17, 12, 30, 0, 0, time.UTC)

// read spells each statement's scans, or "?" for one that was not understood.
func read(t *testing.T, text string) string {
	reader := sqltext.Reader{Now: now}
	reader.Reset(strings.NewReader(text))
	var statements []string
	for {
		statement, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return strings.Join(statements, "; ")
		case err != nil:
			t.Fatal(err)
		case statement.IsUnderstood:
			statements = append(statements, querytest.Describe(statement.Scans...))
		default:
			statements = append(statements, "?")
		}
	}
}

var conditions = map[string]string{
	`a = 1 AND b <> 2 AND 3 < c`:                               `a = 1 & b != & c > 3!`,
	`a BETWEEN 1 AND 2 AND b >= -3.5e2 AND b < 7L`:             `a between 1,2 & b between -350,7!`,
	`a NOT BETWEEN 1 AND 2`:                                    `a < 1! | a > 2!`,
	`NOT (a < 1 OR b IS NULL)`:                                 `a > 1`,
	`a IN (1, 2) AND b NOT IN (3) AND c IN ('x')`:              `a in 1,2 & b != & c = x`,
	`a = 1 OR a = 2 OR a IN (3, 4)`:                            `a in 1,2,3,4`,
	`(a = 1 OR b = 2) AND c = 3`:                               `a = 1 & c = 3 | b = 2 & c = 3`,
	`a = 1 OR 1 = 1`:                                           ``,
	`a LIKE 'ab%' AND b LIKE '%c' AND c LIKE 'd'`:              `a prefix ab & b function & c = d`,
	`starts_with(a, 'x') AND b ILIKE 'y%'`:                     `a prefix x & b function`,
	`lower(a) = 'x' AND year(b) > 2020 AND c + 1 < d`:          `a function & b function & c function & d function`,
	`a IS NULL AND b IS NOT NULL AND c AND d IS TRUE`:          `a null & c = true & d = true`,
	`a IS NOT DISTINCT FROM 1 AND b <=> 2`:                     `a = 1 & b = 2`,
	"`My Col` = \"x\" AND \"b\" = 'it''s' AND s.f.g = 'a\\'b'": `b = it's & my col = x & s.f.g = a'b`,
	`a LIKE 'x\_%' ESCAPE '\' AND b = 'C:\'`:                   `a prefix x & b = C:\`,
	`a = ? AND b = :b AND c > $1 AND d = ${d} AND e = {{ e }}`: `a = ? & b = ? & c > ?! & d = ? & e = ?`,
	`CAST(ts AS DATE) = DATE '2030-01-02'`:                     `day(ts) = 2030-01-02`,
	`ts::date >= '2030-01-02'::date + 1`:                       `day(ts) > 2030-01-03`,
	`a >= current_date - 7 AND b > now() - INTERVAL '2' HOUR`:  `a > 2030-01-10 & b > 2030-01-17 10:30:00!`,
	`a >= date_sub(current_date(), 3)`:                         `a > 2030-01-14`,
	`a >= date_add('day', -3, current_date)`:                   `a > 2030-01-14`,
	`a >= dateadd(month, -1, today())`:                         `a > 2029-12-17`,
	`a >= date_trunc('month', current_timestamp)`:              `a > 2030-01-01`,
	`a < DATE '1998-12-01' - INTERVAL '90' DAY (3)`:            `a < 1998-09-02!`,
	`a < TIMESTAMP '2030-01-01 10:00:00' + INTERVAL '1 year'`:  `a < 2031-01-01 10:00:00!`,
	`a BETWEEN .06 - 0.01 AND .06 + 0.01 AND b > 2 * (3 + 4)`:  `a between 0.05,0.07 & b > 14!`,
	`a = 12345678901234567890 AND b = mystery(1)`:              `a = 12345678901234567890 & b = ?`,
	`CASE WHEN a = 1 AND b = 2 THEN 1 END = 1 AND c = 3`:       `a function & b function & c = 3`,
	`limit = 1 AND offset = 2 AND order = 3`:                   `limit = 1 & offset = 2 & order = 3`,
	`zone = 1 AND 2 < at`:                                      `at > 2! & zone = 1`,
	`a = 1 AND b SOUNDS LOUD`:                                  `a = 1...`,
	"a\u00a0=\u00a0‘x’ /* ; */ -- b = 2;\n":                    `a = x`,
}

func TestConditions(t *testing.T) {
	for condition, want := range conditions {
		if got := read(t, "SELECT * FROM t WHERE "+condition); got != "t{"+want+"}" {
			t.Errorf("%s\n gives %s\n want  t{%s}", condition, got, want)
		}
	}
}

var statements = map[string]string{
	// Names and aliases.
	`select x from Cat."DB".Events AS e where E.a = 1 order by 1 limit 3`:        `cat.db.events{a = 1}`,
	`select 1 from db.t where db.t.a = 1`:                                        `db.t{a = 1}`,
	"SELECT * FROM delta.`s3://Lake/Events` VERSION AS OF 3 e WHERE e.a = 1":     `s3://Lake/Events{a = 1}`,
	`SELECT * FROM t FOR TIMESTAMP AS OF TIMESTAMP '2030-01-01' x WHERE x.a = 1`: `t{a = 1}`,
	`FROM delta_scan('/data/E') d SELECT * EXCLUDE (b) WHERE d.a = 1`:            `/data/E{a = 1}`,
	`SELECT * EXCEPT (b), extract(year FROM c) FROM t WHERE a = 1`:               `t{a = 1}`,
	`SELECT * FROM t LATERAL VIEW explode(l) v AS x WHERE t.a = 1`:               `t{a = 1}`,
	`USE sales; SELECT * FROM t, logs.u`:                                         `; sales.t{} logs.u{}`,

	// Joins.
	`SELECT * FROM t JOIN u ON t.a = u.b AND u.c > 1 WHERE u.b = 5`:     `t{a = 5 & a join} u{b = 5 & b join & c > 1!}`,
	`SELECT * FROM t x LEFT OUTER JOIN u y ON x.a = 1 AND y.b = 2`:      `t{} u{b = 2}`,
	`SELECT * FROM t x RIGHT JOIN u y ON x.a = 1 AND y.b = 2`:           `t{a = 1} u{}`,
	`SELECT * FROM t JOIN u USING (k) CROSS JOIN unnest(l) WHERE a = 1`: `t{a = 1 & k join} u{a = 1 & k join}`,
	`SELECT * FROM t a, t b WHERE a.x = 1 AND (b.y = 2 OR a.z = 3)`:     `t{x = 1} t{}`,
	`SELECT * FROM (t JOIN u ON t.a = 1) WHERE u.b = 2`:                 `t{a = 1} u{b = 2}`,

	// Subqueries and CTEs.
	`SELECT * FROM t WHERE a IN (SELECT b FROM u WHERE c = 1)`:                                                         `t{a join} u{c = 1}`,
	`SELECT (SELECT max(b) FROM u WHERE c = 1) FROM t WHERE NOT EXISTS (FROM v)`:                                       `t{} u{c = 1} v{}`,
	`SELECT * FROM (SELECT a AS x, b + 1 y, c FROM t WHERE d = 4) s WHERE s.x = 1 AND y = 2 AND c = 3 AND e = 5`:       `t{a = 1 & c = 3 & d = 4}`,
	`SELECT * FROM (SELECT * FROM t LIMIT 5) s WHERE a = 1`:                                                            `t{}`,
	`SELECT * FROM (SELECT *, rank() OVER (ORDER BY b) r FROM t) WHERE a = 1`:                                          `t{}`,
	`SELECT * FROM (SELECT a, sum(b) b FROM t GROUP BY a) WHERE a = 1 AND b > 2`:                                       `t{a = 1}`,
	`WITH c AS (SELECT * FROM t WHERE a = 1), d (x) AS (SELECT b FROM c) SELECT * FROM d, c WHERE d.x = 2 AND c.z = 3`: `t{a = 1 & b = 2} t{a = 1 & z = 3}`,
	`WITH t AS (SELECT * FROM t WHERE a = 1), unused AS (SELECT * FROM u) SELECT * FROM t`:                             `t{a = 1}`,
	`SELECT * FROM (SELECT a FROM t UNION ALL SELECT b FROM u) WHERE a = 1`:                                            `t{a = 1} u{b = 1}`,
	`(SELECT * FROM t WHERE a = 1) UNION (SELECT * FROM u WHERE b = 2)`:                                                `t{a = 1} u{b = 2}`,

	// Writes, and statements that read nothing.
	`INSERT INTO x (p, q) WITH c AS (SELECT * FROM t) SELECT * FROM c WHERE a = 1`:                       `t{a = 1}`,
	`CREATE TABLE x WITH (format = 'ORC') AS (SELECT * FROM t WHERE a = 1)`:                              `t{a = 1}`,
	`DELETE FROM t WHERE a = 1; UPDATE t AS x SET b = 2 WHERE x.a = 3`:                                   `t{a = 1}; t{a = 3}`,
	`MERGE INTO t USING (SELECT * FROM u) s ON t.a = s.a AND t.d = 1 WHEN MATCHED THEN UPDATE SET b = 1`: `t{a join & d = 1} u{a join}`,
	`SHOW TABLES; EXPLAIN SELECT * FROM t; CREATE OR REPLACE VIEW v AS SELECT * FROM t; SELECT 1`:        `; ; ; `,

	// A bad statement costs only itself.
	"<REDACTED>; SELECT * FROM t WHERE a IN (1, 2; SELECT * FROM; SELECT * FROM t": `?; ?; ?; t{}`,
	"SELECT * FROM t WHERE a = 'cut;\nSELECT * FROM t WHERE b = ';';":              `?; t{b = ;}`,

	// Files without semicolons.
	"My queries\nSELECT * FROM t WHERE a = 1\nselect *\nfrom u\nWITH c AS (\nSELECT 1 FROM v)\nSELECT * FROM c": `?; t{a = 1}; u{}; v{}`,
	"INSERT INTO x\nSELECT * FROM t\nUNION ALL\nSELECT * FROM u":                                                `t{} u{}`,
}

func TestStatements(t *testing.T) {
	for text, want := range statements {
		if got := read(t, text); got != want {
			t.Errorf("%s\n gives %s\n want  %s", text, got, want)
		}
	}
}

func TestAStatementPastALimitCostsOnlyItself(t *testing.T) {
	doubling := "WITH c0 AS (SELECT * FROM t)"
	for i := range 60 {
		doubling += fmt.Sprintf(", c%d AS (SELECT * FROM c%d a, c%[2]d b)", i+1, i)
	}
	for name, text := range map[string]string{
		"deep brackets": "SELECT * FROM t WHERE " + strings.Repeat("(", 1000) + "a = 1" + strings.Repeat(")", 1000),
		"many tokens":   "SELECT * FROM t WHERE a IN (" + strings.Repeat("1, ", 100_000) + "1)",
		"doubling CTEs": doubling + " SELECT * FROM c60",
		"many joins":    "SELECT * FROM t" + strings.Repeat(", t", 20_000),
	} {
		if got := read(t, text+"; SELECT * FROM u"); got != "?; u{}" {
			t.Errorf("%s gives %.80s", name, got)
		}
	}
	long := "SELECT * FROM t WHERE a IN (" + strings.Repeat("1, ", 3000) + "1) AND (" + strings.Repeat("b = 1 OR ", 3000) + "b = 2)"
	if got, want := read(t, long), "t{a in 3001 values & b in 3001 values}"; got != want {
		t.Errorf("long lists give %.80s, want %s", got, want)
	}
}

func FuzzStatements(f *testing.F) {
	fuzztest.LimitMinimizing(f)
	for text := range statements {
		f.Add(text)
	}
	for condition := range conditions {
		f.Add("FROM t WHERE " + condition)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, second := read(t, text), read(t, text); first != second {
			t.Errorf("one text gives %s and then %s", first, second)
		}
		querytest.DescribeCondition(sqltext.Condition(text, now))
	})
}
