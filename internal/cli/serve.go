package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/observe/metrics"
	"github.com/maintainer/maintainer/internal/observe/page"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/observe/token"
	"github.com/maintainer/maintainer/internal/schedule/serve"
	"github.com/maintainer/maintainer/policies"
)

// stopTime is how long serve waits for its work after a signal. Exiting while
// work is under way is like a crash, which leaves every table at a committed version.
const stopTime = 9500 * time.Millisecond

func (a *app) serveCommand() *cobra.Command {
	var flags passFlags
	var address string
	var tokens tokenFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Make passes on each table's schedule, with metrics and a status page",
		Args:  cobra.NoArgs,
		Long: `Makes a pass over each table of a policy on that table's schedule, and serves a
status page, /metrics, /healthz and /readyz. It reloads the policy on SIGHUP and
when that changes. On SIGTERM it commits what is finished, and exits within 10 s.

With --token-file, others can start a pass over a table, and pause or resume it,
by a POST to /api/table/run, /api/table/pause and /api/table/resume.`,
		Example: "  maintainer serve --config policy.yaml\n  maintainer serve --config policies/ --listen 0.0.0.0:9464",
		RunE: func(command *cobra.Command, _ []string) error {
			if err := tokens.validate(); err != nil {
				return err
			}
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			a.runner.NewBar = nil
			setup, err := a.serveSetup(&flags)
			if err != nil {
				return err
			}
			listener, err := listen(address)
			if err != nil {
				return err
			}
			scheduler := &serve.Server{
				Board:   new(status.Board),
				Hangups: hangups,
				Hash:    func() string { return policies.HashOf(a.flags.config) },
				Load:    func(ctx context.Context) (serve.Setup, error) { return a.reload(ctx, &flags) },
			}
			return a.serve(command.Context(), listener, tokens, setup, scheduler)
		},
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:9464", "`address` of the status page and the metrics")
	tokens.register(command.Flags())
	flags.register(command.Flags())
	a.dryRunFlag(command)
	return command
}

func (a *app) serveSetup(flags *passFlags) (serve.Setup, error) {
	if err := a.needConfig(); err != nil {
		return serve.Setup{}, err
	}
	lakePass, err := flags.pass(a.runner, a.limits)
	if err != nil {
		return serve.Setup{}, err
	}
	tuneCollector(a.limits.MemoryBytes, usualPace)
	return serve.Setup{Search: a.search(), Pass: lakePass, WithFlags: a.flags.override, Searched: a.notifyOfSearch}, nil
}

// reload reads the policy into a copy of the app, so that a wrong one changes nothing.
func (a *app) reload(ctx context.Context, flags *passFlags) (serve.Setup, error) {
	fresh := *a
	if err := fresh.loadPolicy(ctx); err != nil {
		return serve.Setup{}, err
	}
	return fresh.serveSetup(flags)
}

// tokenFlags name the files of the tokens for the routes that change something, and for the pages.
type tokenFlags struct{ calls, pages token.File }

func (f *tokenFlags) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&f.calls), "token-file", "", "`file` with the token for the POST routes, which are off without one")
	flags.StringVar((*string)(&f.pages), "page-token-file", "", "`file` with a token that the pages, their JSON and the metrics then ask for")
}

func (f *tokenFlags) validate() error {
	return errors.Join(checkToken("--token-file", f.calls), checkToken("--page-token-file", f.pages))
}

func checkToken(flag string, file token.File) error {
	if file == "" {
		return nil
	}
	if _, err := file.Read(); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// closeSoon gives those who wait for a pass a moment to be told that it was stopped.
func closeSoon(web *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		web.Close()
	}
}

func listen(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("--listen: %q is not a host and a port, such as 127.0.0.1:9464", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, failed(fmt.Errorf("%w; choose another address with --listen", err))
	}
	return listener, nil
}

func (a *app) serve(ctx context.Context, listener net.Listener, tokens tokenFlags, setup serve.Setup, scheduler *serve.Server) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	pages := page.Handler(scheduler.Board, metrics.Handler(scheduler.Board))
	web := &http.Server{
		Handler:           scheduler.Handler(tokens.calls, token.GuardPages(pages, tokens.pages, tokens.calls)),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	defer closeSoon(web)
	go func() { stop(failure{web.Serve(listener)}) }()
	slog.Info("serving", "url", "http://"+listener.Addr().String())

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		scheduler.Run(ctx, setup)
	}()
	<-ctx.Done()
	select {
	case <-stopped:
		slog.Info("stopped")
	case <-time.After(stopTime):
		slog.Warn("stopped while a store was not answering; vacuum will collect any file that is left")
	}
	if broken, ok := errors.AsType[failure](context.Cause(ctx)); ok {
		return broken
	}
	if a.flags.output == formatJSON {
		return a.printJSON(document.Listing[*status.Table]{Tables: scheduler.Board.Tables()})
	}
	return nil
}
