package sheafpb

// Error makes a Reason a target for errors.Is.
func (x Reason) Error() string { return x.String() }
