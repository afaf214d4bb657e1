package events

// Repair says that the files of the log were damaged or could not be written, and what that has cost.
type Repair struct {
	Message string `json:"message"`
	// KeptIn is the folder, on the server's disk, that has the damaged files as they were found.
	KeptIn string `json:"keptIn,omitempty"`
	Lost   []Loss `json:"lost,omitempty"`
}

// Loss is a stretch of the log that could not be read.
type Loss struct {
	// After is the time of the last event before it, if there is one, and Before that of the next or of the repair.
	After  Time `json:"after,omitempty"`
	Before Time `json:"before"`
	// Events is the most that it can have held.
	Events int `json:"events"`
}

// LostEvents is the most that were lost in all.
func (r *Repair) LostEvents() (events int) {
	for _, loss := range r.Lost {
		events += loss.Events
	}
	return events
}
