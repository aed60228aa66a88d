openapi: 3.0.3
info:
  title: Onceward
  version: "1"
  description: >-
    The endpoints that Onceward adds to an API, and those of its admin listener.
    Any guarded route of the application can also answer with a Problem, or with
    202 and a Job. Later versions may add members and error codes.
servers:
  - url: http://127.0.0.1:8080
    description: The proxy's --listen address
tags:
  - name: callers
    description: >-
      Send the credentials and scope header of the first request. Anyone else
      gets 404.
  - name: health
    description: On the admin listener, with no token.
  - name: admin
    description: On the admin listener, given --admin-token-file.

paths:
  /_onceward/keys/{key}:
    get:
      tags: [callers]
      operationId: getKey
      summary: The state of a key
      parameters:
        - {name: key, in: path, required: true, schema: {type: string, minLength: 1, maxLength: 255}}
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200":
          description: The key has a record.
          headers:
            Retry-After: {$ref: "#/components/headers/Retry-After"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
  /_onceward/jobs/{id}:
    get:
      tags: [callers]
      operationId: getJob
      summary: The state of a job
      parameters:
        - $ref: "#/components/parameters/JobID"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200":
          description: The job.
          headers:
            Retry-After: {$ref: "#/components/headers/Retry-After"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
  /_onceward/jobs/{id}/result:
    get:
      tags: [callers]
      operationId: getJobResult
      summary: The application's response to a job
      parameters:
        - $ref: "#/components/parameters/JobID"
        - $ref: "#/components/parameters/Prefer"
      responses:
        default:
          description: >-
            The application's own status, headers and body. Where there is none
            to give, a Problem: not_found, in_progress, outcome_unknown or
            response_too_large.

  /healthz:
    servers: &admin
      - url: http://127.0.0.1:8081
        description: The proxy's --admin-listen address
    get:
      tags: [health]
      operationId: getHealth
      summary: Whether the process is alive
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    servers: *admin
    get:
      tags: [health]
      operationId: getReadiness
      summary: Whether the store answers, results are being saved, and the process is not draining
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /metrics:
    servers: *admin
    get:
      tags: [health]
      operationId: getMetrics
      summary: Prometheus metrics
      responses:
        "200": {$ref: "#/components/responses/Text"}

  /api/v1/overview:
    servers: *admin
    get:
      tags: [admin]
      operationId: getOverview
      summary: Totals, health and recent activity
      security: &token [adminToken: []]
      responses:
        "200":
          description: The figures, which may be a few seconds old.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
  /api/v1/records:
    servers: *admin
    get:
      tags: [admin]
      operationId: listRecords
      summary: A page of records, without their responses
      description: >-
        Every filter must match. A page may be short or empty before the end, so
        go on until there is no `next`.
      security: *token
      parameters:
        - name: find
          in: query
          description: A key, a record's id or a job's id. Only `scope` can narrow it. A match by id comes on top of `limit`.
          schema: {type: string}
        - {name: key, in: query, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/Kind"}}
        - {name: undelivered, in: query, description: Only webhooks that were given up on., schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: cursor, in: query, description: The `next` of the page before., allowEmptyValue: true, schema: {type: string}}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
  /api/v1/records/{id}:
    servers: *admin
    parameters: &record [$ref: "#/components/parameters/RecordID"]
    get:
      tags: [admin]
      operationId: getRecord
      summary: One record, with its response
      security: *token
      responses:
        "200":
          description: The record.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
  /api/v1/records/{id}/resolve:
    servers: *admin
    parameters: *record
    post:
      tags: [admin]
      operationId: resolveRecord
      summary: Say that an unknown or interrupted operation happened, and give the answer that retries get
      security: *token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Change"
                - required: [response]
      responses: &changed
        "204": {description: The change is made.}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        "409": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        5XX: {$ref: "#/components/responses/Problem"}
  /api/v1/records/{id}/release:
    servers: *admin
    parameters: *record
    post:
      tags: [admin]
      operationId: releaseRecord
      summary: Say that an unknown operation did not happen, so that it can run
      security: *token
      requestBody: {$ref: "#/components/requestBodies/Change"}
      responses: *changed
  /api/v1/records/{id}/delete:
    servers: *admin
    parameters: *record
    post:
      tags: [admin]
      operationId: deleteRecord
      summary: Remove a record in any state
      security: *token
      requestBody: {$ref: "#/components/requestBodies/Change"}
      responses: *changed
  /api/v1/records/{id}/resend:
    servers: *admin
    parameters: *record
    post:
      tags: [admin]
      operationId: resendWebhook
      summary: Queue a webhook that was given up on
      security: *token
      requestBody: {$ref: "#/components/requestBodies/Change"}
      responses: *changed

components:
  securitySchemes:
    adminToken: {type: http, scheme: bearer, description: A line of --admin-token-file.}

  parameters:
    RecordID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/RecordID"}}
    JobID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/JobID"}}
    Prefer:
      name: Prefer
      in: header
      description: With wait=N, the answer waits up to N seconds for the operation to end.
      schema: {type: string, example: wait=10}

  headers:
    Retry-After:
      description: Seconds to wait before asking again, where that may help.
      schema: {type: integer, minimum: 1}
    Should-Retry:
      description: The problem's `retryable`, where SDKs look for it.
      required: true
      schema: {type: boolean}

  requestBodies:
    Change:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Change"}

  responses:
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    Problem:
      description: One of Onceward's own errors. Go by its `code`.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
        X-Should-Retry: {$ref: "#/components/headers/Should-Retry"}
        Stripe-Should-Retry: {$ref: "#/components/headers/Should-Retry"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Problem:
      description: RFC 9457 problem details.
      type: object
      required: [type, title, status, code, detail, retryable, error]
      properties:
        type: {type: string, pattern: "^urn:onceward:problem:[a-z_]+$"}
        title: {type: string}
        status: {type: integer}
        code: {$ref: "#/components/schemas/Code"}
        detail: {type: string, description: The cause and the cure.}
        retryable: {type: boolean, description: Whether the same request with the same key may succeed later.}
        original_status: {type: integer, description: "For response_too_large, the status of the response."}
        location: {type: string, description: "For response_too_large, its Location."}
        error:
          description: The same again, where SDKs look for it.
          type: object
          required: [type, code, message]
          properties:
            type: {type: string, enum: [api_error, idempotency_error]}
            code: {$ref: "#/components/schemas/Code"}
            message: {type: string}
    Code:
      type: string
      enum: [
        key_missing, key_invalid, key_reused, key_owned_by_other_caller, unauthorized, not_found, in_progress,
        request_incomplete, request_too_large, response_too_large, rate_limited, overloaded, interrupted, outcome_unknown,
        record_unreadable, step_failed, body_consumed,
        upstream_unreachable, upstream_failed, store_unavailable, issuer_unavailable,
        invalid_input, stale_revision, wrong_state, maybe_running, cross_site]

    State: {type: string, enum: [queued, running, done, unknown, interrupted]}
    Kind: {type: string, enum: [request, call, job, webhook]}
    RecordID: {type: string, pattern: "^[0-9a-f]{48}$"}
    JobID: {type: string, pattern: "^[0-9a-f]{48}-[0-9a-f]{16}$"}
    Revision:
      description: A 63-bit number that changes with every write. It is a string so that no client rounds it.
      type: string
      pattern: "^[1-9][0-9]{0,18}$"
    Time: {type: string, format: date-time}

    Key:
      type: object
      required: [key, state, attempts, created_at]
      properties:
        key: {type: string}
        state: {$ref: "#/components/schemas/State"}
        status: {type: integer, description: The result's HTTP status.}
        attempts: {type: integer}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
    Job:
      allOf:
        - $ref: "#/components/schemas/Key"
        - type: object
          required: [id]
          properties:
            id: {$ref: "#/components/schemas/JobID"}
            result: {type: string, description: "The path of the result, once there is one."}

    Record:
      type: object
      required: [id, revision, scope, key, state, kind, operation, attempts, created_at]
      properties:
        id: {$ref: "#/components/schemas/RecordID"}
        revision: {$ref: "#/components/schemas/Revision"}
        scope: {type: string}
        key: {type: string}
        state: {$ref: "#/components/schemas/State"}
        kind: {$ref: "#/components/schemas/Kind"}
        operation: {type: string, description: "A request's method and path, the name of a call, or what a webhook announces."}
        job_id: {$ref: "#/components/schemas/JobID"}
        status: {type: integer, description: The result's HTTP status.}
        attempts: {type: integer}
        cause: {type: string, description: Why the last attempt gave no result.}
        undelivered: {type: boolean, description: A webhook that was given up on.}
        credentials: {type: array, items: {type: string}, description: The names of those that a retry must present.}
        sealed: {type: boolean, description: Whether the store holds the response encrypted.}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
        free_at: {type: string, format: date-time, description: "For an unknown outcome, when its attempt is surely over."}
        response: {$ref: "#/components/schemas/Response"}
        unreadable: {type: string, description: Why this replica cannot read the record.}
    Response:
      type: object
      required: [status]
      properties:
        status: {type: integer, minimum: 200, maximum: 599}
        headers:
          type: object
          additionalProperties: {type: array, items: {type: string}}
        body: {type: string, description: A body that is UTF-8.}
        body_base64: {type: string, format: byte, description: Any other body.}
    Page:
      type: object
      required: [records]
      properties:
        records: {type: array, items: {$ref: "#/components/schemas/Record"}}
        next: {type: string, description: The cursor of the next page. The last has none.}
    Change:
      description: Unless the record is still at the revision, a change fails with stale_revision.
      type: object
      additionalProperties: false
      required: [revision]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        force: {type: boolean, description: "For release and delete: go ahead although the attempt may still be running."}
        response: {$ref: "#/components/schemas/Response"}

    Overview:
      type: object
      required: [version, now, started_at, process, activity]
      properties:
        version: {type: string}
        now: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/Time"}
        store_error: {type: string, description: Why there is no `store`.}
        store:
          description: Totals for all replicas.
          type: object
          required: [running, unknown, oldest_unknown_seconds, queued_jobs, pending_webhooks, failed_webhooks]
          properties:
            running: {type: integer}
            unknown: {type: integer}
            oldest_unknown_seconds: {type: number}
            queued_jobs: {type: integer}
            pending_webhooks: {type: integer}
            failed_webhooks: {type: integer}
        process:
          description: This replica's load.
          type: object
          required: [in_progress, waiting, unsaved, buffered_bytes, sweep_lag_seconds]
          properties:
            in_progress: {type: integer}
            waiting: {type: integer}
            unsaved: {type: integer}
            buffered_bytes: {type: integer}
            sweep_lag_seconds: {type: number}
        activity:
          description: This replica's last five minutes, hour and day.
          type: array
          items: {$ref: "#/components/schemas/Series"}
    Series:
      type: object
      required: [start, step_seconds, steps]
      properties:
        start: {$ref: "#/components/schemas/Time"}
        step_seconds: {type: integer}
        steps:
          description: Oldest first. The last is under way.
          type: array
          items:
            type: object
            required: [executed, replayed, refused, unknown, observed]
            properties:
              executed: {type: integer}
              replayed: {type: integer}
              refused: {type: integer}
              unknown: {type: integer}
              observed: {type: integer, description: "Those among the others that were only forwarded, in observe mode."}
