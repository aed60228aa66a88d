package cli

import (
	"log/slog"

	"github.com/onceward/onceward/internal/demo"
)

type demoCommand struct {
	Serve bool `help:"Leave the proxy up afterwards, and print curl lines to try."`
}

func (c demoCommand) Run(con *console) error {
	log := slog.New(slog.NewTextHandler(con.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return demo.Run(con.ctx, con.stdout, log, c.Serve)
}
