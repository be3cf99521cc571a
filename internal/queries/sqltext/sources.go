package sqltext

import (
	"maps"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// A source is one table, subquery or CTE after FROM.
type source struct {
	alias string
	reads []*read

	// only has the conditions of outer joins, which filter just one of their sides.
	only []filter.Condition
}

// sources are what one FROM clause reads, and the conditions that hold for all of it.
type sources struct {
	all      []*source
	required []filter.Condition
}

func (s *sources) require(c filter.Condition) { s.required = append(s.required, c) }

var joinWords = []string{"inner", "left", "right", "full", "outer", "cross", "natural", "semi", "anti", "asof", "positional"}

func (p *parser) sources(tokens []token, ctes *cte) *sources {
	s := new(sources)
	p.addSources(s, tokens, ctes)
	return s
}

func (p *parser) addSources(s *sources, tokens []token, ctes *cte) {
	var joinKind []token
	for more := true; more && p.spend(len(s.all)); {
		var item []token
		item, tokens, more = cutAtJoin(tokens)
		end := len(item)
		for more && end > 1 && item[end-1].isAny(joinWords...) {
			end--
		}
		p.addJoined(s, item[:end], joinKind, ctes)
		joinKind = item[end:]
	}
}

// cutAtJoin also cuts at the USING of a MERGE or a DELETE, which a table follows and not a list of columns.
func cutAtJoin(tokens []token) (item, rest []token, found bool) {
	for i, t := range tokens {
		namesTable := t.is("using") && i+1 < len(tokens) && (tokens[i+1].isName() || tokens[i+1].isQuery())
		if t.isAny(",", "join") || namesTable {
			return tokens[:i], tokens[i+1:], true
		}
	}
	return tokens, nil, false
}

func (p *parser) addJoined(s *sources, item, joinKind []token, ctes *cte) {
	item, on, hasOn := cut(item, "on")
	item, using, _ := cut(item, "using")
	earlier := len(s.all)
	p.addSource(s, item, ctes)
	var c filter.Condition
	switch {
	case hasOn:
		c = p.condition(on)
		p.subqueries(on, ctes)
	case len(using) > 0:
		for _, column := range columnsIn(using) {
			s.require(filter.Of(filter.Term{Column: column, Op: filter.Join}))
		}
	}
	var filtered []*source
	switch {
	case slices.ContainsFunc(joinKind, keyword("full")):
	case slices.ContainsFunc(joinKind, keyword("right")):
		filtered = s.all[:earlier]
	case slices.ContainsFunc(joinKind, keyword("left", "anti")):
		filtered = s.all[earlier:]
	default:
		s.require(c)
	}
	for _, side := range filtered {
		side.only = append(side.only, c)
	}
}

func (p *parser) addSource(s *sources, item []token, ctes *cte) {
	if len(item) > 1 && item[0].isAny("lateral", "only") {
		item = item[1:]
	}
	if len(item) == 0 || item[0].kind == symbol || item[0].kind == number {
		p.isLost = true
		return
	}
	first := item[0]
	rest := item[1:]
	next := new(source)
	var names []string
	switch {
	case first.isQuery():
		next.reads, names = p.query(first.inner, ctes)
	case first.isBracket() && slices.ContainsFunc(first.inner, keyword("join")):
		p.addSources(s, first.inner, ctes)
		return
	case first.kind == word && len(rest) > 0 && rest[0].isBracket():
		next.reads = p.tableFunction(first.text, rest[0].inner, ctes)
		rest = rest[1:]
	case first.isName():
		name := nameOf(item[:1])
		next.alias = name[len(name)-1]
		next.reads, names = p.named(first, name, ctes)
	}
	if alias, columns := aliasOf(rest); alias != "" {
		next.alias = alias
		rename(next.reads, names, namesIn(columns))
	}
	s.all = append(s.all, next)
}

func namesIn(list []token) []string {
	var names []string
	for _, column := range columnsIn(list) {
		names = append(names, column[0])
	}
	return names
}

// aliasOf passes over time travel and sampling, which come before an alias.
func aliasOf(tokens []token) (alias string, columns []token) {
	if of := slices.IndexFunc(tokens, keyword("of")); of >= 0 {
		tokens = tokens[of+1:]
		if len(tokens) > 1 && tokens[0].isAny("timestamp", "date") {
			tokens = tokens[1:]
		}
		tokens = tokens[min(1, len(tokens)):]
	}
	if len(tokens) > 1 && tokens[0].isAny("tablesample", "at") && tokens[1].isBracket() {
		tokens = tokens[2:]
	}
	if len(tokens) > 0 && tokens[0].is("as") {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 || !tokens[0].isName() || tokens[0].isAny("lateral", "tablesample", "pivot", "unpivot") {
		return "", nil
	}
	if len(tokens) > 1 {
		columns = tokens[1].inner
	}
	return nameOf(tokens[:1])[0], columns
}

// tableFunction knows those with which DuckDB reads a table at a location.
func (p *parser) tableFunction(function string, arguments []token, ctes *cte) []*read {
	if (function == "delta_scan" || function == "iceberg_scan") && len(arguments) > 0 && arguments[0].kind == text {
		return p.newRead(filter.Table{Location: arguments[0].text})
	}
	p.subqueries(arguments, ctes)
	return nil
}

// named reads a CTE anew for each use, since each may filter it in another way.
func (p *parser) named(written token, name []string, ctes *cte) (reads []*read, names []string) {
	for c := ctes; c != nil && len(name) == 1 && p.spend(1); c = c.earlier {
		if c.name != name[0] {
			continue
		}
		reads, names = p.query(c.body, c.earlier)
		if c.columns == nil {
			return reads, names
		}
		rename(reads, names, namesIn(c.columns))
		return reads, namesIn(c.columns)
	}
	// Spark names a table at a location as delta.`/data/events`.
	if len(name) == 2 && strings.Contains(name[1], "/") {
		return p.newRead(filter.Table{Location: written.inner[1].text}), nil
	}
	if len(name) == 1 && p.database != "" {
		name = []string{strings.ToLower(p.database), name[0]}
	}
	return p.newRead(filter.Table{Name: name}), nil
}

func (p *parser) newRead(table filter.Table) []*read {
	r := &read{table: table, hasAllColumns: true}
	p.reads = append(p.reads, r)
	return []*read{r}
}

// resolve returns the column of one read that the query means by a name, or nil.
// Without a schema, a name that has no alias before it is offered to every source.
func (s *sources) resolve(name []string, from *source, r *read) (column []string, isGuess bool) {
	// A column may also be named as catalog.database.table.column.
	for i, part := range name[:min(len(name)-1, 3)] {
		if part == from.alias {
			return r.columnFor(name[i+1:])
		}
		if slices.ContainsFunc(s.all, func(other *source) bool { return other.alias == part }) {
			return nil, false
		}
	}
	column, isGuess = r.columnFor(name)
	// In a subquery, a name with a dot may begin with an alias of the enclosing query.
	return column, isGuess || len(s.all) > 1 || len(name) > 1
}

// applyFilters gives each read the part of the conditions that is about it.
func (p *parser) applyFilters(s *sources) {
	where := filter.All(s.required...)
	where = filter.All(where, p.acrossJoins(where))
	for _, from := range s.all {
		c := filter.All(append(from.only, where)...)
		for _, r := range from.reads {
			if !p.spend(c.Size() * len(s.all)) {
				return
			}
			r.where = append(r.where, c.Map(func(term filter.Term) filter.Condition {
				column, isGuess := s.resolve(term.Column, from, r)
				if column == nil {
					return filter.Condition{}
				}
				term.Column = column
				term.IsGuess = term.IsGuess || isGuess
				return filter.Of(term)
			}))
		}
	}
}

// acrossJoins infers a.x = 5 from a.x = b.y AND b.y = 5, as engines do.
func (p *parser) acrossJoins(where filter.Condition) filter.Condition {
	terms := where.Required()
	var inferred []filter.Condition
	for _, join := range terms {
		if join.Other == nil || !p.spend(len(terms)) {
			continue
		}
		for _, term := range terms {
			if term.Op.Skips() && slices.Equal(term.Column, join.Other) {
				term.Column = join.Column
				inferred = append(inferred, filter.Of(term))
			}
		}
	}
	return filter.All(inferred...)
}

// passOn makes a read's names those of a select list.
func (s *sources) passOn(from *source, r *read, outputs []output) {
	renamed := map[string][]string{}
	hasStar := false
	for _, out := range outputs {
		switch {
		case out.isStar && (len(out.column) == 0 || out.column[len(out.column)-1] == from.alias):
			hasStar = true
			maps.Copy(renamed, r.renamed)
		case out.isStar:
		case out.column == nil:
			renamed[out.name] = nil
		default:
			renamed[out.name], _ = s.resolve(out.column, from, r)
		}
	}
	r.renamed = renamed
	r.hasAllColumns = r.hasAllColumns && hasStar
	r.isShared = r.isShared || len(s.all) > 1
}
