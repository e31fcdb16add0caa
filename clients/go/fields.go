package sheaf

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

// optional maps the empty string to an absent field.
func optional[Text ~string](text Text) *string {
	if text == "" {
		return nil
	}
	return new(string(text))
}

// seconds rounds a duration up. The error for a negative one calls it what.
func seconds(duration time.Duration, what string) (uint64, error) {
	if duration < 0 {
		return 0, invalid(what + " is negative")
	}
	return uint64(math.Ceil(duration.Seconds())), nil
}

func image(data *[]byte) *sheafpb.Image {
	if data == nil {
		return nil
	}
	return &sheafpb.Image{Data: *data}
}

// queued keeps the one field of a response that has no other.
func queued[Response interface{ GetQueued() *sheafpb.Queued }](response Response, err error) (*sheafpb.Queued, error) {
	return response.GetQueued(), err
}

// done drops a response that is not needed.
func done(_ proto.Message, err error) error { return err }
