package cli

import (
	"fmt"

	"github.com/onceward/onceward"
)

type keygenCommand struct{}

func (keygenCommand) Run(con *console) error {
	_, err := fmt.Fprintln(con.stdout, onceward.NewEncryptionKey())
	return err
}
