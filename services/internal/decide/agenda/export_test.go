package agenda

const (
	SearchPatience = searchPatience
	GrouperDelay   = grouperDelay
)

var Earlier = earlier
