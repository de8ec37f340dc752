package child

import (
	"os"
	"syscall"
)

var relayed = []os.Signal{os.Interrupt, syscall.SIGTERM}

// sentByTerminal is always true, as a console tells every process attached to it.
func sentByTerminal(os.Signal) bool { return true }
