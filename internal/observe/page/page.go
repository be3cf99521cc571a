// Package page serves a board, as pages and as JSON. Nothing here changes anything.
package page

import (
	"bytes"
	"embed"
	"encoding/json"
	"html/template"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/text/printable"
)

// maxRows keeps the page of a large lake light. The worst come first, and a search finds the rest.
const maxRows = 300

//go:embed *.html style.css
var files embed.FS

type site struct {
	board *status.Board
	pages *template.Template
}

// Handler serves the pages, the JSON, the probes and the given metrics.
func Handler(b *status.Board, metrics http.Handler) http.Handler {
	s := site{b, template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "*.html"))}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.lakePage)
	mux.HandleFunc("GET /table", s.tablePage)
	mux.HandleFunc("GET /api/tables", s.lakeJSON)
	mux.HandleFunc("GET /api/table", s.tableJSON)
	mux.Handle("GET /style.css", http.FileServerFS(files))
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !b.Lake().Ready {
			http.Error(w, "searching for tables", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The pages have no script, so none can run, whatever a table is called.
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

type listing struct {
	status.Lake
	Saved  saved           `json:"totals"`
	Tables []*status.Table `json:"tables"`
}

// list returns the tables that match every word of the query.
func (s site) list(r *http.Request) (found listing, all []*status.Table) {
	all = s.board.Tables()
	words := strings.Fields(strings.ToLower(r.FormValue("q")))
	matching := slices.DeleteFunc(slices.Clone(all), func(t *status.Table) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !matches(t, word) })
	})
	lake := s.board.Lake()
	return listing{Lake: lake, Saved: savedBy(lake, time.Now(), all...), Tables: matching}, all
}

// matches looks for a word in a table's name, location and state. A tile's word finds just the tables that it counts.
func matches(t *status.Table, word string) bool {
	for _, trouble := range []status.Trouble{status.Waiting, status.Refused, status.Failing} {
		if word == trouble.String() {
			return t.Trouble() == trouble
		}
	}
	if word == string(status.Healthy) {
		return t.State == status.Healthy
	}
	text := printable.Line(t.Catalog + ":" + t.Name + " " + t.Table + " " + string(t.State))
	return strings.Contains(strings.ToLower(text), word)
}

// find answers the request itself, and returns nil, if there is no such table.
func (s site) find(w http.ResponseWriter, r *http.Request) *status.Table {
	t := s.board.Find(r.FormValue("table"))
	if t == nil {
		http.Error(w, "no such table; give its name or location as ?table=", http.StatusNotFound)
	}
	return t
}

func (s site) lakeJSON(w http.ResponseWriter, r *http.Request) {
	found, _ := s.list(r)
	writeJSON(w, found)
}

func (s site) tableJSON(w http.ResponseWriter, r *http.Request) {
	if t := s.find(w, r); t != nil {
		writeJSON(w, t)
	}
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	// An error can only mean that the client has gone.
	_ = json.NewEncoder(w).Encode(value)
}

type lakeView struct {
	listing
	Query  string
	Hidden int

	Tiles                      []tile
	Files, Bytes, BacklogBytes int64
}

// A tile counts the tables that its word finds. That of all tables has none.
type tile struct {
	Title, Word, Tone string
	Count             int
}

func tilesOf(all []*status.Table) []tile {
	tiles := []tile{
		{Title: "Tables"},
		{Title: "Failing", Word: status.Failing.String(), Tone: "bad"},
		{Title: "Refused", Word: status.Refused.String(), Tone: "refused"},
		{Title: "Waiting", Word: status.Waiting.String(), Tone: "waiting"},
		{Title: "Healthy", Word: string(status.Healthy), Tone: "good"},
	}
	for i, tile := range tiles {
		for _, t := range all {
			if tile.Word == "" || matches(t, tile.Word) {
				tiles[i].Count++
			}
		}
	}
	return tiles
}

func (s site) lakePage(w http.ResponseWriter, r *http.Request) {
	found, all := s.list(r)
	view := lakeView{listing: found, Query: r.FormValue("q"), Hidden: max(len(found.Tables)-maxRows, 0), Tiles: tilesOf(all)}
	view.Tables = view.Tables[:len(view.Tables)-view.Hidden]
	for _, t := range all {
		view.BacklogBytes += t.BacklogBytes
		if t.Health != nil {
			view.Files += t.Health.Files
			view.Bytes += t.Health.Bytes
		}
	}
	s.render(w, "lake.html", view)
}

type tableView struct {
	*status.Table
	PolicyError string
	Saved       saved
	Charts      []chart
}

func (s site) tablePage(w http.ResponseWriter, r *http.Request) {
	if t := s.find(w, r); t != nil {
		lake := s.board.Lake()
		s.render(w, "table.html", tableView{Table: t, PolicyError: lake.PolicyError, Saved: savedBy(lake, time.Now(), t), Charts: sizeCharts(sizesOf(t))})
	}
}

func (s site) render(w http.ResponseWriter, page string, view any) {
	var text bytes.Buffer
	if err := s.pages.ExecuteTemplate(&text, page, view); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// An error can only mean that the client has gone.
	_, _ = w.Write(text.Bytes())
}
