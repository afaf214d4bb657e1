package embedded

import (
	"fmt"
	"log/slog"
)

// serverLog passes on the server's complaints, and keeps the one that stopped it from starting.
type serverLog struct {
	*slog.Logger
	fatal chan error
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.Error("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.Debug("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
