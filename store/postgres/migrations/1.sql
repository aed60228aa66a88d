CREATE TABLE {schema}.records (
    revision         bigint NOT NULL,
    created_at       timestamptz NOT NULL,
    due_at           timestamptz,
    expires_at       timestamptz,
    http_status_code integer,
    id               bytea PRIMARY KEY,
    queue            text COLLATE "C",
    scope            text NOT NULL,
    idempotency_key  text NOT NULL,
    state            text NOT NULL,
    meta             bytea NOT NULL,
    http_response    bytea NOT NULL
) WITH (
    -- Each operation leaves a dead row and a dead entry at the head of a queue,
    -- so vacuum early, briskly, and always in the indexes too.
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_limit = 2000,
    vacuum_index_cleanup = on,
    -- Giving pages back locks the table, and new rows would soon want them again.
    vacuum_truncate = off,
    -- Keep a response in its row for as long as it fits in a page.
    toast_tuple_target = 8160
);

CREATE INDEX records_queue ON {schema}.records (queue, due_at, id) WHERE queue IS NOT NULL;
CREATE INDEX records_expiry ON {schema}.records (expires_at) WHERE expires_at IS NOT NULL;

-- The default compression takes seconds over a large response.
IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
    ALTER TABLE {schema}.records ALTER http_response SET COMPRESSION lz4;
ELSE
    ALTER TABLE {schema}.records ALTER http_response SET STORAGE EXTERNAL;
END IF;

-- What became of the nth write: an error, or the record that it lost to
-- (revision 0 if there is none), or neither if it was applied. The response is
-- null when it is longer than the caller asked for.
CREATE TYPE {schema}.outcome AS (
    n integer, clock timestamptz, error_code text, error_message text,
    id bytea, revision bigint, scope text, idempotency_key text, state text, http_status_code integer,
    meta bytea, http_response bytea, queue text, due_at timestamptz, created_at timestamptz, expires_at timestamptz
);

-- Readies the transaction for the store's work and returns the time. Nothing is
-- set for the session, which a pooler may share.
CREATE FUNCTION {schema}.enter(impatient boolean) RETURNS timestamptz LANGUAGE plpgsql AS $function$
DECLARE
    unused text;
BEGIN
    IF current_setting('transaction_read_only') = 'on' THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only: connect to the primary';
    END IF;
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        unused := set_config('synchronous_commit', 'on', true);
    END IF;
    IF impatient THEN
        unused := set_config('lock_timeout', '20ms', true);
    END IF;
    RETURN clock_timestamp();
END
$function$;

-- Applies one write if the record has the expected revision. Expecting -1 only
-- reads, revision 0 deletes, and a null response keeps the stored one.
--
-- A write that loses takes no lock, so it writes no WAL. A row with xmax = 0 is
-- not locked by anyone; any other is locked with SKIP LOCKED before it is changed.
CREATE FUNCTION {schema}.swap(
    _id bytea, _expect bigint, _revision bigint, _scope text, _key text, _state text, _status integer,
    _meta bytea, _response bytea, _queue text, _due_at timestamptz, _due_in interval,
    _created_at timestamptz, _ttl interval, max_response integer, impatient boolean
) RETURNS {schema}.outcome LANGUAGE plpgsql SET enable_seqscan = off AS $function$
DECLARE
    result {schema}.outcome;
    stored {schema}.records;
    locked boolean := false;
    t timestamptz := {schema}.enter(impatient);
BEGIN
    result.n := 1;
    result.clock := t;
    LOOP
        IF _revision = 0 AND locked THEN
            DELETE FROM {schema}.records WHERE id = _id;
            RETURN result;
        ELSIF _revision <> 0 AND (locked OR _expect > 0) THEN
            UPDATE {schema}.records SET
                revision = _revision, scope = _scope, idempotency_key = _key, state = _state,
                http_status_code = _status, meta = _meta, http_response = coalesce(_response, http_response),
                queue = _queue, due_at = coalesce(_due_at, t + _due_in),
                created_at = coalesce(_created_at, t), expires_at = t + _ttl
            WHERE id = _id AND (locked OR xmax = 0 AND revision = _expect AND (expires_at > t) IS NOT FALSE);
            IF FOUND THEN
                RETURN result;
            END IF;
        END IF;

        SELECT * INTO stored FROM {schema}.records WHERE id = _id;
        IF NOT FOUND OR stored.expires_at <= t THEN
            IF _expect <> 0 OR _revision = 0 THEN
                result.revision := 0;
                RETURN result;
            END IF;
        ELSIF stored.revision <> _expect THEN
            RETURN (1, t, NULL, NULL, stored.id, stored.revision, stored.scope, stored.idempotency_key,
                stored.state, stored.http_status_code, stored.meta,
                CASE WHEN octet_length(stored.http_response) <= max_response THEN stored.http_response END,
                stored.queue, stored.due_at, stored.created_at, stored.expires_at)::{schema}.outcome;
        END IF;

        IF FOUND THEN
            PERFORM FROM {schema}.records WHERE id = _id AND revision = stored.revision FOR UPDATE SKIP LOCKED;
            IF NOT FOUND THEN
                result.error_code := '55P03';
                result.error_message := 'another transaction holds the record';
                RETURN result;
            END IF;
            locked := true;
        ELSE
            INSERT INTO {schema}.records (id, revision, scope, idempotency_key, state, http_status_code,
                meta, http_response, queue, due_at, created_at, expires_at)
            VALUES (_id, _revision, _scope, _key, _state, _status, _meta, _response, _queue,
                coalesce(_due_at, t + _due_in), coalesce(_created_at, t), t + _ttl)
            ON CONFLICT (id) DO NOTHING;
            IF FOUND THEN
                RETURN result;
            END IF;
        END IF;
    END LOOP;
END
$function$;

-- Does what swap does for many writes, sorted by id. Three statements settle the
-- common cases, and swap takes the rest one by one. Outcome 0 has the time of
-- the writes that get no outcome: they were applied, or read an absent record.
--
-- The plans are made once, perhaps on an empty table. Joining on
-- id = ANY (ARRAY[...]) leaves them no way into the table but by its key. The writes
-- subscript the arguments, which costs less than unnesting all of them.
CREATE FUNCTION {schema}.swap_batch(
    ids bytea[], expects bigint[], revisions bigint[], scopes text[], keys text[], states text[], statuses integer[],
    metas bytea[], responses bytea[], queues text[], due_ats timestamptz[], due_ins interval[],
    created_ats timestamptz[], ttls interval[], max_response integer, impatient boolean
) RETURNS SETOF {schema}.outcome LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan
AS $function$
DECLARE
    result {schema}.outcome;
    rest integer[] := '{}';
    updated integer[];
    i integer;
    t timestamptz := {schema}.enter(impatient);
BEGIN
    result.n := 0;
    result.clock := t;
    RETURN NEXT result;

    IF 0 >= ANY (expects) THEN
        FOR result IN
            SELECT w.n, t, NULL::text, NULL::text, r.id, r.revision, r.scope, r.idempotency_key, r.state,
                r.http_status_code, r.meta,
                CASE WHEN octet_length(r.http_response) <= max_response THEN r.http_response END,
                r.queue, r.due_at, r.created_at, r.expires_at
            FROM (SELECT generate_series(1, cardinality(ids)) n, unnest(ids) id, unnest(expects) expect) w
            JOIN {schema}.records r ON r.id = ANY (ARRAY[w.id])
            WHERE w.expect <= 0
        LOOP
            IF result.expires_at <= t THEN
                rest := rest || result.n;
            ELSE
                expects[result.n] := NULL;
                RETURN NEXT result;
            END IF;
        END LOOP;
    END IF;

    BEGIN
        IF 0 = ANY (expects) THEN
            INSERT INTO {schema}.records (id, revision, scope, idempotency_key, state, http_status_code,
                meta, http_response, queue, due_at, created_at, expires_at)
            SELECT ids[n], revisions[n], scopes[n], keys[n], states[n], statuses[n], metas[n], responses[n], queues[n],
                coalesce(due_ats[n], t + due_ins[n]), coalesce(created_ats[n], t), t + ttls[n]
            FROM unnest(array_positions(expects, 0)) n
            WHERE revisions[n] <> 0 AND n <> ALL (rest);
        END IF;
        IF 0 < ANY (expects) THEN
            WITH applied AS (
                UPDATE {schema}.records SET
                    revision = revisions[n], scope = scopes[n], idempotency_key = keys[n], state = states[n],
                    http_status_code = statuses[n], meta = metas[n], http_response = coalesce(responses[n], http_response),
                    queue = queues[n], due_at = coalesce(due_ats[n], t + due_ins[n]),
                    created_at = coalesce(created_ats[n], t), expires_at = t + ttls[n]
                FROM generate_subscripts(ids, 1) n
                WHERE expects[n] > 0 AND revisions[n] <> 0 AND id = ANY (ARRAY[ids[n]])
                    AND xmax = 0 AND revision = expects[n] AND (expires_at > t) IS NOT FALSE
                RETURNING n
            )
            SELECT ARRAY(SELECT n FROM applied) INTO updated;
            FOR n IN 1 .. cardinality(ids) LOOP
                IF expects[n] > 0 AND n <> ALL (updated) THEN
                    rest := rest || n;
                END IF;
            END LOOP;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        -- Someone else inserted one of the ids, or a row is bad. Find out which.
        rest := ARRAY(SELECT n FROM generate_subscripts(ids, 1) n WHERE expects[n] >= 0);
    END;

    FOREACH i IN ARRAY rest LOOP
        BEGIN
            result := {schema}.swap(ids[i], expects[i], revisions[i], scopes[i], keys[i], states[i], statuses[i],
                metas[i], responses[i], queues[i], due_ats[i], due_ins[i], created_ats[i], ttls[i],
                max_response, impatient);
        EXCEPTION WHEN OTHERS THEN
            result := NULL;
            result.error_code := SQLSTATE;
            result.error_message := SQLERRM;
        END;
        result.n := i;
        RETURN NEXT result;
    END LOOP;
END
$function$;

-- Runs when a handler commits the transaction that it was lent.
CREATE FUNCTION {schema}.refuse_commit() RETURNS void LANGUAGE plpgsql AS $function$
BEGIN
    RAISE invalid_transaction_termination USING MESSAGE =
        'the handler must not commit this transaction: Onceward commits it together with the response';
END
$function$;
