package sheaf

import "time"

// SetPatience shortens the time for which calls are tried again.
func (c *Client) SetPatience(patience time.Duration) { c.patience = patience }
