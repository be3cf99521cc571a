package cli

import (
	"context"
	"errors"

	"github.com/maintainer/maintainer/internal/operate/inspect"
)

// inspectPolicy ranks all the tables of the policy.
func (a *app) inspectPolicy(ctx context.Context, inspector *inspect.Inspector, printPolicy bool) error {
	switch {
	case a.flags.config == "":
		return errors.New("inspect takes one table, or one folder of tables, or else --config or --catalog, and got 0")
	case inspector.AsOf.Version != nil:
		return errors.New("--version is for one table, and this is a whole policy; name one, or use --timestamp")
	}
	found, err := a.findAll(ctx)
	if err != nil {
		return err
	}
	return a.inspectNames(ctx, inspector, a.flags.config, found, printPolicy)
}
