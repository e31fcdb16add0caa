-- From here on a group's state can have fields that a relay of version 1 would misread. That the
-- schema has this version keeps such relays out.

-- A commit's ciphertexts can outlast `groups.expired`, so retention looks for the oldest.
CREATE INDEX ON commits (group_id, seq) WHERE ciphertexts IS NOT NULL;

-- How many renewals the present epoch has had, and the bytes of their ciphertexts.
ALTER TABLE groups ADD renewals bigint NOT NULL DEFAULT 0, ADD renewal_bytes bigint NOT NULL DEFAULT 0;
-- The first epoch whose state is whole in `state_parts`.
ALTER TABLE groups ADD oldest_state bigint NOT NULL DEFAULT 0;
-- Every row has passed the narrower check, so none is read again.
ALTER TABLE entries DROP CONSTRAINT entries_kind_check,
    ADD CHECK (kind IN ('message', 'request', 'commit', 'renewal')) NOT VALID;

-- The ciphertext of the last renewal that set a lowest node before the commit of an epoch.
CREATE TABLE renewals (
    group_id bytea,
    epoch bigint,
    position bigint,
    seq bigint NOT NULL,
    record bytea NOT NULL,
    PRIMARY KEY (group_id, epoch, position)
);
ALTER TABLE renewals ALTER record SET STORAGE EXTERNAL;

-- The groups whose members may fetch a blob. If there are none, anybody may.
ALTER TABLE blobs ADD group_ids bytea[] NOT NULL DEFAULT '{}';
-- Whether a blob never expires, and the id of the blob that it is a copy of, if any.
ALTER TABLE blobs ADD lasting boolean NOT NULL DEFAULT false, ADD copy_of bytea NOT NULL DEFAULT '';

-- The heads of the log of keys.
CREATE TABLE key_log (number bigint PRIMARY KEY, record bytea NOT NULL);

-- The messages that users have shown to the operator.
CREATE TABLE reports (
    id bytea PRIMARY KEY,
    reporter bytea NOT NULL,
    record bytea NOT NULL,
    evidence bytea NOT NULL
);
CREATE INDEX ON reports (reporter);
