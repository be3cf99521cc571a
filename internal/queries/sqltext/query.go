package sqltext

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// maxSteps bounds the work on a statement, which CTEs that use each other twice would double with each one.
const maxSteps = 500_000

// A parser reads one statement.
type parser struct {
	now      time.Time
	database string

	// reads are all those of the statement.
	reads []*read

	steps, depth int

	// isLost means that the statement makes no sense to us, or is too large.
	isLost bool
}

// A read is a scan that the enclosing queries may still add filters to, as an engine pushes them down.
type read struct {
	table filter.Table
	where []filter.Condition

	// renamed gives the table's column for a name that the enclosing query sees, or nil for a computed one.
	renamed map[string][]string

	// hasAllColumns means that any other name is the table's own. isShared means that it may be another table's too.
	hasAllColumns, isShared bool
}

// columnFor returns the table's column that the enclosing query has a name for, or nil.
func (r *read) columnFor(name []string) (column []string, isGuess bool) {
	source, isListed := r.renamed[name[0]]
	switch {
	case source != nil:
		return slices.Concat(source, name[1:]), r.isShared
	case isListed || !r.hasAllColumns:
		return nil, false
	default:
		return name, r.isShared
	}
}

// A cte is a query that WITH has named. Each leads on to those that were named before it.
type cte struct {
	name    string
	columns []token
	body    []token
	earlier *cte
}

func (p *parser) scans() []filter.Scan {
	scans := make([]filter.Scan, len(p.reads))
	for i, r := range p.reads {
		scans[i] = filter.Scan{Table: r.table, Where: filter.All(r.where...)}
	}
	return scans
}

// spend is false once the statement has taken too much work.
func (p *parser) spend(steps int) bool {
	p.steps += steps
	if p.steps > maxSteps || p.depth > maxDepth {
		p.isLost = true
	}
	return !p.isLost
}

// query returns the reads that a filter on the query's result would reach. Where it returns
// names, they are the result's columns.
func (p *parser) query(tokens []token, ctes *cte) (reads []*read, names []string) {
	p.depth++
	defer func() { p.depth-- }()
	if !p.spend(sizeOf(tokens)) {
		return nil, nil
	}
	tokens, ctes = p.takeCTEs(tokens, ctes)
	for i, branch := range splitAtSetOperators(tokens) {
		branchReads, branchNames := p.branch(branch, ctes)
		if i == 0 {
			names = branchNames
		} else {
			rename(branchReads, branchNames, names)
		}
		reads = append(reads, branchReads...)
	}
	return reads, names
}

// sizeOf leaves out subqueries, which are counted when they are read.
func sizeOf(tokens []token) int {
	size := len(tokens)
	for _, t := range tokens {
		if !t.isQuery() {
			size += sizeOf(t.inner)
		}
	}
	return size
}

// takeCTEs returns the tokens without their WITH clause.
func (p *parser) takeCTEs(tokens []token, ctes *cte) ([]token, *cte) {
	for at := range tokens {
		if tokens[at].is("select") {
			break
		}
		if !tokens[at].is("with") {
			continue
		}
		rest := tokens[at+1:]
		if len(rest) > 0 && rest[0].is("recursive") {
			rest = rest[1:]
		}
		// Trino's CREATE TABLE has a WITH for properties.
		if len(rest) == 0 || !rest[0].isName() {
			continue
		}
		rest, ctes = p.readCTEs(rest, ctes)
		return slices.Concat(tokens[:at], rest), ctes
	}
	return tokens, ctes
}

func (p *parser) readCTEs(tokens []token, ctes *cte) ([]token, *cte) {
	for {
		head, afterAs, _ := cut(tokens, "as")
		body := slices.IndexFunc(afterAs, token.isBracket)
		if len(head) == 0 || !head[0].isName() || body < 0 {
			return tokens, ctes
		}
		ctes = &cte{name: nameOf(head[:1])[0], body: afterAs[body].inner, earlier: ctes}
		if len(head) > 1 {
			ctes.columns = head[1].inner
		}
		tokens = afterAs[body+1:]
		if len(tokens) == 0 || !tokens[0].is(",") {
			return tokens, ctes
		}
		tokens = tokens[1:]
	}
}

func splitAtSetOperators(tokens []token) [][]token {
	var branches [][]token
	start := 0
	for i, t := range tokens {
		leavesOutColumns := i > 0 && isStar(tokens[i-1])
		if t.isAny(setOperators...) && !leavesOutColumns {
			branches = append(branches, tokens[start:i])
			start = i + 1
		}
	}
	return append(branches, tokens[start:])
}

func isStar(t token) bool { return t.is("*") || t.kind == dotted && t.inner[len(t.inner)-1].is("*") }

var clauseStarts = []string{
	"select", "from", "where", "group", "having", "qualify", "window", "order", "sort", "cluster", "distribute",
	"limit", "offset", "fetch", "update", "set", "merge", "when", "returning",
}

// clausesOf cuts a SELECT, a DELETE, an UPDATE or a MERGE at its keywords. Where one comes twice, the first counts.
func clausesOf(tokens []token) map[string][]token {
	clauses := map[string][]token{}
	end := len(tokens)
	for i, t := range slices.Backward(tokens) {
		if !t.isAny(clauseStarts...) || isNoClause(tokens, i) {
			continue
		}
		clauses[t.text] = tokens[i+1 : end]
		end = i
	}
	return clauses
}

// isNoClause tells a column with a keyword's name, and IS DISTINCT FROM, from the start of a clause.
func isNoClause(tokens []token, i int) bool {
	if i > 0 && tokens[i-1].kind == symbol && !tokens[i-1].is("*") {
		return true
	}
	if i > 0 && tokens[i-1].isAny("where", "and", "or", "on", "as", "distinct") && !tokens[i].is("select") {
		return true
	}
	needsBy := tokens[i].isAny("group", "order", "sort", "cluster", "distribute")
	return needsBy && (i+1 == len(tokens) || !tokens[i+1].is("by"))
}

func (p *parser) branch(tokens []token, ctes *cte) (reads []*read, names []string) {
	clauses := clausesOf(tokens)
	from, hasFrom := sourceClause(clauses)
	if !hasFrom {
		return p.withoutSource(tokens, clauses, ctes)
	}
	sources := p.sources(from, ctes)
	if where, hasWhere := clauses["where"]; hasWhere {
		sources.require(p.condition(where))
	}
	p.applyFilters(sources)
	for _, clause := range []string{"select", "where", "having", "qualify", "set", "when"} {
		p.subqueries(clauses[clause], ctes)
	}
	_, hasLimit := clauses["limit"]
	_, hasFetch := clauses["fetch"]
	if hasLimit || hasFetch || slices.ContainsFunc(clauses["select"], keyword("over")) {
		// A filter on such a result would change it if it came first.
		return nil, nil
	}
	return p.project(sources, clauses["select"])
}

func sourceClause(clauses map[string][]token) (tokens []token, isGiven bool) {
	if merge, isMerge := clauses["merge"]; isMerge {
		_, tables, hasInto := cut(merge, "into")
		return tables, hasInto
	}
	if target, isUpdate := clauses["update"]; isUpdate {
		if from, hasFrom := clauses["from"]; hasFrom {
			return slices.Concat(target, []token{{kind: symbol, text: ","}}, from), true
		}
		return target, true
	}
	tokens, isGiven = clauses["from"]
	return tokens, isGiven
}

// withoutSource takes SELECT 1, and a query in brackets such as that of INSERT INTO t (SELECT ...).
func (p *parser) withoutSource(tokens []token, clauses map[string][]token, ctes *cte) ([]*read, []string) {
	_, hasWhere := clauses["where"]
	_, hasSelect := clauses["select"]
	_, hasLimit := clauses["limit"]
	if hasWhere {
		p.isLost = true
	}
	if at := slices.IndexFunc(tokens, token.isQuery); at >= 0 && !hasSelect && !hasLimit {
		return p.query(tokens[at].inner, ctes)
	}
	p.subqueries(tokens, ctes)
	return nil, nil
}

// subqueries reads the queries within an expression.
func (p *parser) subqueries(tokens []token, ctes *cte) {
	for _, t := range tokens {
		if t.isQuery() {
			p.query(t.inner, ctes)
		} else if t.kind == group {
			p.subqueries(t.inner, ctes)
		}
	}
}

// An output is one item of a select list.
type output struct {
	name string

	// column is nil where the item is computed. For a star it has what stands before the star.
	column []string
	isStar bool
}

func outputsOf(list []token) []output {
	for len(list) > 0 && list[0].isAny("distinct", "all") {
		list = list[1:]
	}
	if len(list) == 0 {
		return []output{{isStar: true}}
	}
	var outputs []output
	for _, item := range split(list, ",") {
		outputs = append(outputs, outputOf(item))
	}
	return outputs
}

func outputOf(item []token) output {
	if len(item) == 0 {
		return output{}
	}
	first := nameOf(item[:1])
	if isStar(item[0]) {
		return output{isStar: true, column: first[:max(len(first)-1, 0)]}
	}
	var out output
	if last := nameOf(item[len(item)-1:]); last != nil {
		out.name = last[len(last)-1]
	}
	if len(item) == 1 || len(item) == 2 && item[1].isName() || len(item) == 3 && item[1].is("as") {
		out.column = first
	}
	return out
}

// project gives each read the names under which the select list passes its columns on.
func (p *parser) project(from *sources, list []token) (reads []*read, names []string) {
	outputs := outputsOf(list)
	for _, source := range from.all {
		for _, r := range source.reads {
			if p.spend(len(outputs) * (1 + len(r.renamed))) {
				from.passOn(source, r, outputs)
				reads = append(reads, r)
			}
		}
	}
	for _, out := range outputs {
		if out.isStar {
			return reads, nil
		}
		names = append(names, out.name)
	}
	return reads, names
}

// rename gives columns other names by their places, as a UNION or a list of aliases does.
func rename(reads []*read, from, to []string) {
	if from == nil || len(from) != len(to) {
		return
	}
	for _, r := range reads {
		renamed := map[string][]string{}
		for i, name := range from {
			renamed[to[i]] = r.renamed[name]
		}
		r.renamed = renamed
	}
}
