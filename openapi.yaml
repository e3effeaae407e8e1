info:
  description: Stops AutoML jobs from overfitting their holdout set. Every body may
    also be sent as `application/vnd.holdoutguard.arrays`, which docs/http.md describes.
  title: holdoutguard
  version: 0.1.0
security:
- token: []
paths:
  /v1/holdouts:
    post:
      operationId: seal
      tags:
      - Holdouts
      summary: Seal a holdout.
      description: 'The labels are encrypted, and no route returns them. It needs
        a service-wide token. Roles: custodian.'
      parameters:
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdout'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SealRequest'
            example:
              name: churn
              labels:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              budget_bits: 100
    get:
      operationId: list_holdouts
      tags:
      - Holdouts
      summary: List the holdouts and tables that the token may see.
      description: 'Roles: custodian, analyst, auditor.'
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdouts'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}:
    get:
      operationId: describe_holdout
      tags:
      - Holdouts
      summary: Describe a holdout.
      description: 'Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdout'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
    delete:
      operationId: retire
      tags:
      - Holdouts
      summary: Retire a holdout.
      description: 'This erases its labels for good, and keeps its log. Roles: custodian.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdout'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/budget:
    get:
      operationId: read_budget
      tags:
      - Holdouts
      summary: Read the budget.
      description: 'Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Budget'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
    put:
      operationId: set_budget
      tags:
      - Holdouts
      summary: Set the budget.
      description: 'Spending more widens later certificates, and never invalidates
        one. Roles: custodian.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Budget'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BudgetRequest'
            example:
              total: 500
  /v1/holdouts/{name}/ids:
    get:
      operationId: read_ids
      tags:
      - Holdouts
      summary: Read the rows' ids, in order.
      description: 'A client can then align predictions itself, rather than send `ids`
        with each request. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RowKeys'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/tokens:
    post:
      operationId: issue_token
      tags:
      - Tokens
      summary: Issue a token for this holdout alone.
      description: 'Roles: custodian.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TokenRequest'
            example:
              name: nightly
              allowance: 100
    get:
      operationId: list_tokens
      tags:
      - Tokens
      summary: List a holdout's tokens, without their secrets.
      description: 'Roles: custodian, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tokens'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/tokens/{token}:
    delete:
      operationId: revoke_token
      tags:
      - Tokens
      summary: Revoke a token by its id, or all tokens of a name.
      description: 'Roles: custodian.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: token
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: nightly
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tokens'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/tokens:
    post:
      operationId: issue_service_token
      tags:
      - Tokens
      summary: Issue a custodian's or an auditor's token for all holdouts.
      description: 'Roles: custodian.'
      parameters:
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TokenRequest'
            example:
              name: compliance
              role: auditor
    get:
      operationId: list_service_tokens
      tags:
      - Tokens
      summary: List the service-wide tokens.
      description: 'Roles: custodian, auditor.'
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tokens'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/tokens/{token}:
    delete:
      operationId: revoke_service_token
      tags:
      - Tokens
      summary: Revoke a service-wide token.
      description: 'Roles: custodian.'
      parameters:
      - name: token
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: nightly
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tokens'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/runs:
    post:
      operationId: start_run
      tags:
      - Runs
      summary: Start a run, or join one by name.
      description: 'This is free. Runs draw on the holdout''s budget, so a new one
        resets nothing. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunRequest'
            example:
              mechanism: thresholdout
              metric: error
              name: search
  /v1/holdouts/{name}/runs/{run}:
    get:
      operationId: describe_run
      tags:
      - Runs
      summary: Describe a run, and say what it needs next.
      description: 'Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: run
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: search
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/runs/{run}/queries:
    post:
      operationId: query
      tags:
      - Runs
      summary: Ask about one candidate, or a batch.
      description: 'A batch that the budget cuts short gets status 402, with the paid
        answers in `answers`. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: run
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: search
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Answers'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/QueryRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              estimate: 0.21
  /v1/holdouts/{name}/runs/{run}/steps:
    post:
      operationId: step
      tags:
      - Runs
      summary: Choose among candidates, and disclose only the winner.
      description: 'Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: run
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: search
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Winner'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StepRequest'
            example:
              candidates:
              - - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              - - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              estimates:
              - 0.21
              - 0.3
  /v1/holdouts/{name}/runs/{run}/calibrations:
    post:
      operationId: calibrate
      tags:
      - Runs
      summary: Show an aat or veto run the models that it asks for.
      description: 'Nothing is disclosed, so this is free. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: run
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: search
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CalibrationRequest'
            example:
              models: single_feature
              candidates:
              - - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              - - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              estimates:
              - 0.21
              - 0.3
  /v1/holdouts/{name}/certificates:
    post:
      operationId: certify
      tags:
      - Certificates
      summary: Certify predictions.
      description: 'The interval allows for all that the holdout has disclosed so
        far, to anyone. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Certificate'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CertificateRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              metric: error
    get:
      operationId: list_certificates
      tags:
      - Certificates
      summary: List certificates, newest first.
      description: 'Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - in: query
        name: digest
        description: Only those for these predictions.
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
        required: false
      - in: query
        name: cursor
        description: The last page's cursor.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: At most this many.
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Certificates'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/certificates/{certificate}:
    get:
      operationId: read_certificate
      tags:
      - Certificates
      summary: Look a certificate up by its id.
      description: 'Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: certificate
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: certificate
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Certificate'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/audit:
    get:
      operationId: read_log
      tags:
      - Audit
      summary: Read a page of a holdout's log.
      description: 'An analyst sees only its own token''s entries. Roles: custodian,
        analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - in: query
        name: token
        description: Only entries of tokens with this name.
        schema:
          type: string
        required: false
      - in: query
        name: run
        description: Only entries of this run.
        schema:
          type: string
        required: false
      - in: query
        name: kind
        description: Only entries of this kind.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: From this time on; UTC unless it has an offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: cursor
        description: The last page's cursor.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: At most this many.
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LogPage'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/audit/export:
    get:
      operationId: export_log
      tags:
      - Audit
      summary: Download a holdout's log.
      description: 'It streams, as JSON Lines or as CSV that is safe to open in a
        spreadsheet. Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - in: query
        name: token
        description: Only entries of tokens with this name.
        schema:
          type: string
        required: false
      - in: query
        name: run
        description: Only entries of this run.
        schema:
          type: string
        required: false
      - in: query
        name: kind
        description: Only entries of this kind.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: From this time on; UTC unless it has an offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: format
        description: '`json` is JSON Lines.'
        schema:
          type: string
          default: json
          enum:
          - json
          - csv
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/x-ndjson: {}
            text/csv: {}
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/totals:
    get:
      operationId: read_totals
      tags:
      - Audit
      summary: Read the spending by token or by run, largest first.
      description: 'Roles: custodian, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - in: query
        name: by
        description: What to sum by.
        schema:
          type: string
          default: token
          enum:
          - token
          - run
        required: false
      - in: query
        name: limit
        description: At most this many.
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: offset
        description: Rows to skip.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Totals'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/audit:
    get:
      operationId: read_service_log
      tags:
      - Audit
      summary: 'Read a page of the service''s own log: sealings and service-wide tokens.'
      description: 'Roles: custodian, auditor.'
      parameters:
      - in: query
        name: token
        description: Only entries of tokens with this name.
        schema:
          type: string
        required: false
      - in: query
        name: run
        description: Only entries of this run.
        schema:
          type: string
        required: false
      - in: query
        name: kind
        description: Only entries of this kind.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: From this time on; UTC unless it has an offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: cursor
        description: The last page's cursor.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: At most this many.
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LogPage'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/audit/export:
    get:
      operationId: export_service_log
      tags:
      - Audit
      summary: Download the service's own log.
      description: 'Roles: custodian, auditor.'
      parameters:
      - in: query
        name: token
        description: Only entries of tokens with this name.
        schema:
          type: string
        required: false
      - in: query
        name: run
        description: Only entries of this run.
        schema:
          type: string
        required: false
      - in: query
        name: kind
        description: Only entries of this kind.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: From this time on; UTC unless it has an offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: format
        description: '`json` is JSON Lines.'
        schema:
          type: string
          default: json
          enum:
          - json
          - csv
        required: false
      responses:
        '200':
          description: Done.
          content:
            application/x-ndjson: {}
            text/csv: {}
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/holdouts/{name}/slices:
    post:
      operationId: find_slices
      tags:
      - Slices
      summary: Find the slices on which predictions do badly.
      description: 'Finding none costs 1 bit. Otherwise it costs about 12 bits, and
        15 to 40 for each slice. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Slices'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SliceRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              attributes:
                age:
                - 31
                - 58
                - 44
                - null
                - 27
                - 63
                plan:
                - a
                - b
                - b
                - a
                - a
                - b
              k: 3
  /v1/tables:
    post:
      operationId: seal_table
      tags:
      - Tables
      summary: Seal a table.
      description: 'No route returns its rows. Its description, budget, tokens and
        log are under /v1/holdouts/{name}. It needs a service-wide token. Roles: custodian.'
      parameters:
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '201':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdout'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TableRequest'
            example:
              name: survey
              columns:
                hours:
                - 7
                - 6
                - 8
                - 5
                - 7
                - 9
                - 6
                - 8
                - 5
                - 7
                - 8
                - 4
                naps:
                - 1
                - 2
                - 0
                - 3
                - 1
                - 0
                - 2
                - 1
                - 4
                - 0
                - 1
                - 3
                tired:
                - 'no'
                - 'yes'
                - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'yes'
                - 'no'
                - 'yes'
                - 'no'
                - 'yes'
                - 'yes'
  /v1/tables/{name}/explorations:
    post:
      operationId: explore
      tags:
      - Tables
      summary: Test factors against outcomes, down a hierarchy.
      description: 'It costs `alpha`, the false discovery rate of the grid. Roles:
        custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Exploration'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExplorationRequest'
            example:
              outcomes:
              - tired
              hierarchy:
                sleep:
                - hours
                - naps
  /v1/tables/{name}/explorations/{exploration}:
    get:
      operationId: show_exploration
      tags:
      - Tables
      summary: Read an exploration, with all its expansions so far.
      description: 'Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: exploration
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: exploration
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Exploration'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
  /v1/tables/{name}/explorations/{exploration}/expansions:
    post:
      operationId: expand
      tags:
      - Tables
      summary: Replace a group by its members, and test them under α-investing.
      description: 'The first expansion costs the exploration''s `alpha` again, and
        the rest are free. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: exploration
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: exploration
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Exploration'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExpansionRequest'
            example:
              group: sleep
  /v1/tables/{name}/inferences:
    post:
      operationId: infer
      tags:
      - Tables
      summary: Select a linear model, with p-values and intervals that allow for the
        selection.
      description: 'It costs `alpha`. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Inference'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferenceRequest'
            example:
              outcome: hours
              method: lasso
  /v1/tables/{name}/permutation-tests:
    post:
      operationId: permutation_test
      tags:
      - Tables
      summary: Find the best subset of features, and test whether its score is luck.
      description: 'It costs `alpha`. Roles: custodian, analyst.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - name: Idempotency-Key
        in: header
        description: A retry with this key gets the stored reply, for 24 hours.
        schema:
          type: string
          pattern: ^[\x20-\x7e]{0,255}$
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PermutationTest'
        4XX:
          $ref: '#/components/responses/4XX'
        '503':
          $ref: '#/components/responses/503'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PermutationRequest'
            example:
              outcome: tired
              permutations: 1000
tags:
- name: Holdouts
- name: Tokens
- name: Runs
- name: Certificates
- name: Audit
- name: Slices
- name: Tables
openapi: 3.1.0
components:
  schemas:
    Answer:
      type: object
      properties:
        value:
          type: number
          description: Steers the search; not a score to report.
          examples:
          - 0.21
        source:
          type: string
          description: '`estimate` or `holdout`.'
          examples: &id013
          - estimate
        threshold:
          type:
          - number
          - 'null'
          description: Null where it is hidden.
          examples:
          - 0.025
        cost_bits:
          type: number
          description: What this answer cost.
          examples: &id014
          - 0.07
        cell:
          type: integer
          description: A holdout value's cell in the grid.
          examples: &id015
          - 190
        estimate:
          type: number
          description: The estimate that was corrected.
          examples: &id016
          - 0.1
        improved:
          type: boolean
          description: 'ladder: whether it is a new best.'
          examples: &id017
          - true
      required:
      - cost_bits
      - source
      - threshold
      - value
      additionalProperties: false
    Problem:
      type: object
      properties:
        type:
          type: string
          description: A URI for the code.
          examples:
          - urn:holdoutguard:problem:invalid_request
        title:
          type: string
          description: The code in words.
          examples:
          - Invalid request
        status:
          type: integer
          description: The HTTP status.
          examples:
          - 422
        code:
          type: string
          description: Stable; docs/http.md lists them.
          examples:
          - invalid_request
        detail:
          type: string
          description: Cause and remedy.
          examples:
          - 'predictions, row 7: it is missing.'
        candidate:
          type: integer
          description: The faulty candidate, from 0.
          examples:
          - 3
        row:
          type: integer
          description: The faulty row, from 0.
          examples:
          - 7
        answers:
          type: array
          description: Paid before the cut.
          items:
            $ref: '#/components/schemas/Answer'
      required:
      - code
      - detail
      - status
      - title
      - type
      additionalProperties: true
    SealRequest:
      type: object
      properties:
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: The holdout's name.
        labels:
          type: array
          items: &id001
            type:
            - string
            - number
            - boolean
          description: A class or a number for each row.
        task:
          type: string
          enum:
          - classification
          - regression
          description: Inferred from the labels by default.
        classes:
          type: array
          items: *id001
          description: In the order of probability columns; the last is the positive
            class.
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: An id for each row, to align predictions by.
        weights:
          type: array
          items: &id009
            type: number
          description: A weight for each row, used by every metric.
        attributes:
          type: object
          additionalProperties:
            type: array
            items: &id018
              type:
              - string
              - number
              - boolean
              - 'null'
          description: Columns to find slices by, which analysts may not see.
        loss_cap:
          type: number
          minimum: 9.999999999999999e-51
          maximum: 1.0e+51
          description: 'The most that one row counts: its log-loss, or in regression
            its absolute error.'
        budget_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: By default the lesser of 8 sqrt(rows) and half the labels'
            entropy.
        override:
          type: array
          description: Checks to override. The log records it.
          items:
            type: string
            enum:
            - order
            - duplicate
            - weights
            description: A check.
      required:
      - labels
      - name
      additionalProperties: false
    Budget:
      type: object
      properties:
        unit:
          type: string
          description: '`bits`, or `alpha` for a table.'
          examples:
          - bits
        total:
          type: number
          description: The whole budget.
          examples:
          - 800.0
        spent:
          type: number
          description: The sum of the log's charges.
          examples:
          - 31.4
        remaining:
          type: number
          description: Total less spent.
          examples:
          - 768.6
        reserve:
          type: number
          description: What runs must leave for a certificate.
          examples:
          - 10.95
        status:
          type: string
          description: One of fresh, worn, exhausted, retired.
          examples:
          - fresh
        margin:
          type:
          - number
          - 'null'
          description: How far a certificate could reach from its value now.
          examples:
          - 0.037
        margin_metric:
          type:
          - string
          - 'null'
          description: The margin's metric.
          examples:
          - error
      required:
      - margin
      - margin_metric
      - remaining
      - reserve
      - spent
      - status
      - total
      - unit
      additionalProperties: false
    Holdout:
      type: object
      properties:
        id:
          type: string
          description: Never changes, and works as a name.
          examples:
          - h-5f0c2a9e41d7b386
        name:
          type: string
          description: Free again once the holdout is retired.
          examples:
          - churn
        task:
          type: string
          description: classification, regression or table.
          examples:
          - classification
        rows:
          type: integer
          description: How many rows are sealed.
          examples:
          - 10000
        effective_rows:
          type: number
          description: The rows that count, given the weights.
          examples:
          - 10000
        classes:
          type: array
          items: *id001
          description: In the order of probability columns.
        loss_cap:
          type: number
          description: The cap on a row's log-loss or absolute error.
          examples:
          - 10.0
        balance:
          type: number
          description: 1 for equally common classes; a power of 2.
          examples:
          - 0.5
        has_ids:
          type: boolean
          description: Whether rows have ids.
          examples:
          - false
        weighted:
          type: boolean
          description: Whether rows have weights.
          examples:
          - false
        columns:
          type: array
          description: Sealed columns.
          items:
            type: string
        extra:
          type: object
          description: More about a table.
          examples:
          - {}
          additionalProperties: {}
        created:
          type: string
          format: date-time
          description: When it was sealed.
          examples:
          - '2027-01-04T09:30:00.000Z'
        updated:
          type: string
          format: date-time
          description: The time of its last log entry.
          examples:
          - '2027-01-04T09:30:00.000Z'
        entries:
          type: integer
          description: The length of its log.
          examples:
          - 204
        answers:
          type: integer
          description: Answers given, certificates included.
          examples:
          - 201
        certificates:
          type: integer
          description: Certificates issued.
          examples:
          - 1
        refusals:
          type: integer
          description: Requests refused for lack of budget.
          examples:
          - 0
        budget:
          $ref: '#/components/schemas/Budget'
      required:
      - answers
      - balance
      - budget
      - certificates
      - classes
      - columns
      - created
      - effective_rows
      - entries
      - extra
      - has_ids
      - id
      - loss_cap
      - name
      - refusals
      - rows
      - task
      - updated
      - weighted
      additionalProperties: false
    Holdouts:
      type: object
      properties:
        holdouts:
          type: array
          items:
            $ref: '#/components/schemas/Holdout'
      required:
      - holdouts
      additionalProperties: false
    BudgetRequest:
      type: object
      properties:
        total:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The new total, in the budget's unit.
      required:
      - total
      additionalProperties: false
    RowKeys:
      type: object
      properties:
        keys:
          type: array
          items:
            type: integer
          description: Integer ids as they are; strings by XXH3-64.
      required:
      - keys
      additionalProperties: false
    TokenRequest:
      type: object
      properties:
        name:
          type: string
          pattern: ^[^\x00-\x1f\x7f-\x9f]{1,64}$
          description: Who holds it; the log shows this.
        role:
          type: string
          default: analyst
          enum:
          - custodian
          - analyst
          - auditor
          description: What it may do.
        allowance:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The most it may spend, in the budget's unit.
        expires_in:
          type: number
          minimum: 0.0
          maximum: 3162240000.0
          description: Seconds until it expires.
      required:
      - name
      additionalProperties: false
    NewToken:
      type: object
      properties:
        id:
          type: string
          description: Not a secret.
          examples: &id002
          - 9c41e07ab2d5
        name:
          type: string
          description: Who holds it.
          examples: &id003
          - nightly
        role:
          type: string
          description: What it may do.
          examples: &id004
          - analyst
        allowance:
          type:
          - number
          - 'null'
          description: The most it may spend.
          examples: &id005
          - 100.0
        created:
          type: string
          format: date-time
          description: When it was issued.
          examples: &id006
          - '2027-01-04T09:30:00.000Z'
        expires:
          type:
          - string
          - 'null'
          format: date-time
          description: When it expires.
          examples: &id007
          - null
        revoked:
          type: boolean
          description: Whether it was revoked.
          examples: &id008
          - false
        token:
          type: string
          description: The secret. It is shown only here.
          examples:
          - hg_...
      required:
      - allowance
      - created
      - expires
      - id
      - name
      - revoked
      - role
      - token
      additionalProperties: false
    Token:
      type: object
      properties:
        id:
          type: string
          description: Not a secret.
          examples: *id002
        name:
          type: string
          description: Who holds it.
          examples: *id003
        role:
          type: string
          description: What it may do.
          examples: *id004
        allowance:
          type:
          - number
          - 'null'
          description: The most it may spend.
          examples: *id005
        created:
          type: string
          format: date-time
          description: When it was issued.
          examples: *id006
        expires:
          type:
          - string
          - 'null'
          format: date-time
          description: When it expires.
          examples: *id007
        revoked:
          type: boolean
          description: Whether it was revoked.
          examples: *id008
      required:
      - allowance
      - created
      - expires
      - id
      - name
      - revoked
      - role
      additionalProperties: false
    Tokens:
      type: object
      properties:
        tokens:
          type: array
          items:
            $ref: '#/components/schemas/Token'
      required:
      - tokens
      additionalProperties: false
    RunRequest:
      type: object
      properties:
        metric:
          type: string
          enum:
          - error
          - accuracy
          - balanced_accuracy
          - f1
          - f1_macro
          - roc_auc
          - log_loss
          - brier
          - mse
          - rmse
          - mae
          - r2
          - neg_log_loss
          - neg_brier_score
          - neg_mean_squared_error
          - neg_root_mean_squared_error
          - neg_mean_absolute_error
          description: By default error, or mse for regression.
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        mechanism:
          type: string
          default: thresholdout
          enum:
          - thresholdout
          - autoset
          - aat
          - veto
          - ladder
          description: The guard.
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: Joins the run of this name, or starts it. Random by default.
        threshold:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: 'thresholdout: τ, in the metric''s units.'
        noise:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: 'thresholdout: σ, by default τ / 50.'
        max_reveals:
          type: integer
          minimum: 1
          maximum: 1000000000
          description: Stop after this many holdout values.
        allowance_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The most that the run may spend.
        direction:
          type: string
          enum:
          - forward
          - backward
          description: 'autoset and aat: forward by default.'
        features:
          type: integer
          minimum: 1
          maximum: 1000000
          description: 'aat: how many features there are in all.'
      additionalProperties: false
    Run:
      type: object
      properties:
        metric:
          type: string
          enum:
          - error
          - accuracy
          - balanced_accuracy
          - f1
          - f1_macro
          - roc_auc
          - log_loss
          - brier
          - mse
          - rmse
          - mae
          - r2
          - neg_log_loss
          - neg_brier_score
          - neg_mean_squared_error
          - neg_root_mean_squared_error
          - neg_mean_absolute_error
          description: By default error, or mse for regression.
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        mechanism:
          type: string
          default: thresholdout
          enum:
          - thresholdout
          - autoset
          - aat
          - veto
          - ladder
          description: The guard.
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: Joins the run of this name, or starts it. Random by default.
        threshold:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: 'thresholdout: τ, in the metric''s units.'
        noise:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: 'thresholdout: σ, by default τ / 50.'
        max_reveals:
          type: integer
          minimum: 1
          maximum: 1000000000
          description: Stop after this many holdout values.
        allowance_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The most that the run may spend.
        direction:
          type: string
          enum:
          - forward
          - backward
          description: 'autoset and aat: forward by default.'
        features:
          type: integer
          minimum: 1
          maximum: 1000000
          description: 'aat: how many features there are in all.'
        next:
          type: string
          description: 'What to send: query, step or calibration.'
          examples:
          - query
        calibration:
          type:
          - string
          - 'null'
          description: The models to calibrate on.
          examples:
          - null
        answers:
          type: integer
          description: Answers so far.
          examples:
          - 0
        reveals:
          type: integer
          description: Holdout values disclosed so far.
          examples:
          - 0
        spent_bits:
          type: number
          description: What the run has spent.
          examples:
          - 0.0
      required:
      - answers
      - calibration
      - next
      - reveals
      - spent_bits
      additionalProperties: false
    QueryRequest:
      type: object
      properties:
        ids:
          type: array
          items: &id011
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items: *id001
          description: The class of each probability column, if not the holdout's
            own order.
        predictions:
          type: array
          items: &id010
            anyOf:
            - *id001
            - type: array
              items: *id009
          description: A label, a number or probabilities for each row.
        estimate:
          type: number
          description: Your own estimate of the metric. None for the Ladder.
        candidates:
          type: array
          items: &id012
            type: array
            items: *id010
          description: 'For a batch: each candidate''s predictions.'
        estimates:
          type: array
          items: *id009
          description: 'For a batch: each candidate''s estimate.'
      additionalProperties: false
    Answers:
      type: object
      properties:
        answers:
          type: array
          items:
            $ref: '#/components/schemas/Answer'
      required:
      - answers
      additionalProperties: false
    StepRequest:
      type: object
      properties:
        ids:
          type: array
          items: *id011
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items: *id001
          description: The class of each probability column, if not the holdout's
            own order.
        candidates:
          type: array
          items: *id012
          description: Each candidate's predictions.
        estimates:
          type: array
          items: *id009
          description: Each candidate's estimate.
        move:
          type: string
          enum:
          - add
          - drop
          description: 'aat: the run''s direction by default.'
        size:
          type: integer
          minimum: 0
          maximum: 1000000
          description: 'aat: features in each candidate; by default the last step''s
            ± 1.'
      required:
      - candidates
      additionalProperties: false
    Winner:
      type: object
      properties:
        value:
          type:
          - number
          - 'null'
          description: The winner's guarded value.
          examples:
          - 0.21
        source:
          type: string
          description: '`estimate` or `holdout`.'
          examples: *id013
        threshold:
          type:
          - number
          - 'null'
          description: Null where it is hidden.
          examples:
          - null
        cost_bits:
          type: number
          description: What this answer cost.
          examples: *id014
        cell:
          type: integer
          description: A holdout value's cell in the grid.
          examples: *id015
        estimate:
          type: number
          description: The estimate that was corrected.
          examples: *id016
        improved:
          type: boolean
          description: 'ladder: whether it is a new best.'
          examples: *id017
        index:
          type:
          - integer
          - 'null'
          description: The winner; null if veto refused all.
          examples:
          - 2
        rank:
          type:
          - integer
          - 'null'
          description: Its place by estimate, from 1.
          examples:
          - 1
        candidates:
          type: integer
          description: How many were sent.
          examples:
          - 3
        contenders:
          type: integer
          description: How many could win; veto takes claimed gains.
          examples:
          - 3
        vetoed:
          type: array
          description: 'veto: the candidates it refused.'
          items:
            type: integer
      required:
      - candidates
      - contenders
      - cost_bits
      - index
      - rank
      - source
      - value
      additionalProperties: false
    CalibrationRequest:
      type: object
      properties:
        ids:
          type: array
          items: *id011
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items: *id001
          description: The class of each probability column, if not the holdout's
            own order.
        candidates:
          type: array
          items: *id012
          description: Each candidate's predictions.
        estimates:
          type: array
          items: *id009
          description: Each candidate's estimate.
        models:
          type: string
          enum:
          - single_feature
          - all_but_one
          - all_features
          - starting_model
          description: What the candidates are, as the run's `calibration` asks.
      required:
      - candidates
      - models
      additionalProperties: false
    CertificateRequest:
      type: object
      properties:
        ids:
          type: array
          items: *id011
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items: *id001
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          type: string
          enum:
          - error
          - accuracy
          - balanced_accuracy
          - f1
          - f1_macro
          - roc_auc
          - log_loss
          - brier
          - mse
          - rmse
          - mae
          - r2
          - neg_log_loss
          - neg_brier_score
          - neg_mean_squared_error
          - neg_root_mean_squared_error
          - neg_mean_absolute_error
          description: By default error, or mse for regression.
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        predictions:
          type: array
          items: *id010
          description: A label, a number or probabilities for each row.
      required:
      - predictions
      additionalProperties: false
    Certificate:
      type: object
      properties:
        id:
          type: string
          description: To look it up by.
          examples:
          - c-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        metric:
          type: string
          description: What was certified.
          examples:
          - error
        value:
          type: number
          description: The holdout value, rounded to its cell.
          examples:
          - 0.1503
        low:
          type:
          - number
          - 'null'
          description: Null if R² has no lower bound.
          examples:
          - 0.1247
        high:
          type: number
          description: The upper bound on the true value.
          examples:
          - 0.1784
        confidence:
          type: number
          description: For all of a holdout's certificates at once.
          examples:
          - 0.95
        cap:
          type: number
          description: The cap on one row's loss that it covers.
          examples:
          - 1.0
        cell:
          type: integer
          description: The value's cell in the grid.
          examples:
          - 159
        number:
          type: integer
          description: Its place among the holdout's certificates.
          examples:
          - 1
        disclosed_bits:
          type: number
          description: What the holdout had disclosed before.
          examples:
          - 31.4
        cost_bits:
          type: number
          description: What it cost.
          examples:
          - 9.3
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        issued:
          type: string
          format: date-time
          description: When.
          examples:
          - '2027-01-04T09:30:00.000Z'
      required:
      - cap
      - cell
      - confidence
      - cost_bits
      - digest
      - disclosed_bits
      - high
      - holdout
      - id
      - issued
      - low
      - metric
      - number
      - value
      additionalProperties: false
    Certificates:
      type: object
      properties:
        certificates:
          type: array
          items:
            $ref: '#/components/schemas/Certificate'
        cursor:
          type:
          - string
          - 'null'
          description: Null on the last page.
          examples:
          - null
      required:
      - certificates
      - cursor
      additionalProperties: false
    Entry:
      type: object
      properties:
        sequence:
          type: integer
          description: Its place in the log, from 1.
          examples:
          - 4
        time:
          type: string
          format: date-time
          description: When it was committed.
          examples:
          - '2027-01-04T09:30:00.000Z'
        kind:
          type: string
          description: What happened.
          examples:
          - query
        token:
          type: string
          description: The name of the token that did it.
          examples:
          - nightly
        token_id:
          type: string
          description: That token's id.
          examples:
          - 9c41e07ab2d5
        run:
          type:
          - string
          - 'null'
          description: The run, if any.
          examples:
          - search
        answers:
          type: integer
          description: How many answers it holds.
          examples:
          - 1
        unit:
          type: string
          description: Of cost, spent and total.
          examples:
          - bits
        cost:
          type: number
          description: Its charge.
          examples:
          - 1.0
        spent:
          type: number
          description: All charges so far.
          examples:
          - 1.0
        total:
          type: number
          description: The budget then.
          examples:
          - 800.0
        details:
          type: object
          description: What was disclosed or changed.
          examples:
          - answers: []
          additionalProperties: {}
      required:
      - answers
      - cost
      - details
      - kind
      - run
      - sequence
      - spent
      - time
      - token
      - token_id
      - total
      - unit
      additionalProperties: false
    LogPage:
      type: object
      properties:
        entries:
          type: array
          items:
            $ref: '#/components/schemas/Entry'
        cursor:
          type:
          - string
          - 'null'
          description: Null on the last page; earlier ones may be short.
          examples:
          - null
      required:
      - cursor
      - entries
      additionalProperties: false
    Total:
      type: object
      properties:
        name:
          type: string
          description: The token's or the run's name.
          examples:
          - nightly
        id:
          type:
          - string
          - 'null'
          description: The token's id.
          examples:
          - 9c41e07ab2d5
        spent:
          type: number
          description: Its charges, in the budget's unit.
          examples:
          - 31.4
        answers:
          type: integer
          description: Its answers.
          examples:
          - 200
      required:
      - answers
      - id
      - name
      - spent
      additionalProperties: false
    Totals:
      type: object
      properties:
        totals:
          type: array
          items:
            $ref: '#/components/schemas/Total'
      required:
      - totals
      additionalProperties: false
    SliceRequest:
      type: object
      properties:
        ids:
          type: array
          items: *id011
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items: *id001
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          type: string
          enum:
          - error
          - accuracy
          - balanced_accuracy
          - f1
          - f1_macro
          - roc_auc
          - log_loss
          - brier
          - mse
          - rmse
          - mae
          - r2
          - neg_log_loss
          - neg_brier_score
          - neg_mean_squared_error
          - neg_root_mean_squared_error
          - neg_mean_absolute_error
          description: By default error, or mse for regression.
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        k:
          type: integer
          default: 5
          minimum: 1
          maximum: 50
          description: At most this many slices.
        method:
          type: string
          default: lattice
          enum:
          - lattice
          - tree
          description: How to search.
        max_depth:
          type: integer
          minimum: 1
          maximum: 4
          description: 'Literals in a slice: by default 2, or 3 in a tree.'
        min_size:
          type: integer
          default: 30
          minimum: 10
          maximum: 5000000
          description: The fewest rows in a slice, and outside it.
        min_effect:
          type: number
          default: 0.45
          minimum: 0.0
          maximum: 100.0
          description: The least effect size.
        alpha:
          type: number
          default: 0.05
          minimum: 0.0
          maximum: 0.5
          description: The error rate to hold.
        correction:
          type: string
          default: bonferroni
          enum:
          - bonferroni
          - bh
          - alpha_investing
          description: The control of false discoveries.
        bins:
          type: integer
          default: 5
          minimum: 2
          maximum: 50
          description: Bins for a numeric attribute.
        predictions:
          type: array
          items: *id010
          description: A label, a number or probabilities for each row.
        attributes:
          type: object
          additionalProperties:
            type: array
            items: *id018
          description: Columns to slice by, with their rows in the predictions' order.
        sealed:
          type: array
          maxItems: 10000
          description: The sealed attributes to slice by too. By default, all.
          items:
            type: string
      required:
      - predictions
      additionalProperties: false
    SliceCondition:
      type: object
      properties:
        attribute:
          type: string
          description: The attribute's name.
          examples:
          - age
        operator:
          type: string
          description: =, !=, <, <=, >, >=, is missing or is not missing.
          examples:
          - '>='
        value:
          description: Null if it takes none.
      required:
      - attribute
      - operator
      - value
      additionalProperties: false
    Slice:
      type: object
      properties:
        description:
          type: string
          description: The slice in words.
          examples:
          - age >= 50
        conditions:
          type: array
          items:
            $ref: '#/components/schemas/SliceCondition'
        depth:
          type: integer
          description: Its level in the lattice or the tree.
          examples:
          - 1
        size:
          type: integer
          description: Its rows, or a round number below that.
          examples:
          - 412
        size_is_exact:
          type: boolean
          description: False if it has a sealed attribute.
          examples:
          - true
        loss:
          type: number
          description: Its mean loss, rounded to its cell.
          examples:
          - 0.41
        loss_cells:
          type: integer
          description: The cells in that grid.
          examples:
          - 129
        effect_size:
          type: number
          description: The effect size is at least this.
          examples:
          - 0.6
        p_value:
          type: number
          description: The uncorrected p-value is at most this.
          examples:
          - 1.0e-08
      required:
      - conditions
      - depth
      - description
      - effect_size
      - loss
      - loss_cells
      - p_value
      - size
      - size_is_exact
      additionalProperties: false
    SliceCode:
      type: object
      properties:
        k:
          type: integer
          description: Possible numbers of slices, besides none.
          examples:
          - 5
        slices:
          type: array
          description: Slices, by depth.
          items:
            type: integer
        loss_cells:
          type: integer
          description: Cells for the overall loss.
          examples:
          - 282
        sizes:
          type: integer
          description: Round sizes.
          examples:
          - 1
        effect_sizes:
          type: integer
          description: Floors for an effect size.
          examples:
          - 13
        p_values:
          type: integer
          description: Ceilings for a p-value.
          examples:
          - 4
      required:
      - effect_sizes
      - k
      - loss_cells
      - p_values
      - sizes
      - slices
      additionalProperties: false
    SliceSettings:
      type: object
      properties:
        k:
          type: integer
          default: 5
          minimum: 1
          maximum: 50
          description: At most this many slices.
        method:
          type: string
          default: lattice
          enum:
          - lattice
          - tree
          description: How to search.
        max_depth:
          type: integer
          minimum: 1
          maximum: 4
          description: 'Literals in a slice: by default 2, or 3 in a tree.'
        min_size:
          type: integer
          default: 30
          minimum: 10
          maximum: 5000000
          description: The fewest rows in a slice, and outside it.
        min_effect:
          type: number
          default: 0.45
          minimum: 0.0
          maximum: 100.0
          description: The least effect size.
        alpha:
          type: number
          default: 0.05
          minimum: 0.0
          maximum: 0.5
          description: The error rate to hold.
        correction:
          type: string
          default: bonferroni
          enum:
          - bonferroni
          - bh
          - alpha_investing
          description: The control of false discoveries.
        bins:
          type: integer
          default: 5
          minimum: 2
          maximum: 50
          description: Bins for a numeric attribute.
      additionalProperties: false
    Slices:
      type: object
      properties:
        metric:
          type: string
          description: The loss.
          examples:
          - error
        cap:
          type: number
          description: The cap on one row's loss.
          examples:
          - 1.0
        overall_loss:
          type:
          - number
          - 'null'
          description: Rounded; null with no slice.
          examples:
          - 0.2
        slices:
          type: array
          items:
            $ref: '#/components/schemas/Slice'
        code:
          $ref: '#/components/schemas/SliceCode'
        settings:
          $ref: '#/components/schemas/SliceSettings'
        sealed:
          type: array
          description: Those searched.
          items:
            type: string
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        cost_bits:
          type: number
          description: What it cost.
          examples:
          - 33.2
      required:
      - cap
      - code
      - cost_bits
      - digest
      - metric
      - overall_loss
      - sealed
      - settings
      - slices
      additionalProperties: false
    TableRequest:
      type: object
      properties:
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: The table's name.
        columns:
          type: object
          additionalProperties:
            type: array
            items: *id018
          description: Numbers or text by column, with null for a gap.
        budget_alpha:
          type: number
          default: 0.5
          minimum: 0.0
          maximum: 1.0
          description: The α that all analyses may spend together.
      required:
      - columns
      - name
      additionalProperties: false
    ExplorationRequest:
      type: object
      properties:
        alpha:
          type: number
          default: 0.05
          minimum: 0.001
          maximum: 0.5
          description: The error rate to hold, which is also the price.
        outcomes:
          type: array
          items:
            type: string
            maxLength: 1024
          description: Columns or groups.
          minItems: 1
        factors:
          type: array
          items:
            type: string
            maxLength: 1024
          description: Columns or groups; by default all other columns.
          minItems: 1
        hierarchy:
          type: object
          maxLength: 10000
          description: Each group's columns and subgroups.
          additionalProperties:
            type: array
            items:
              type: string
              maxLength: 1024
            description: Its members.
            minItems: 1
        aggregate:
          type: string
          enum:
          - mean
          - sum
          - standardized_mean
          - median
          - min
          - max
          description: What sums up a group; by default the mean.
        aggregates:
          type: object
          maxLength: 10000
          description: For single groups.
          additionalProperties:
            type: string
            enum:
            - mean
            - sum
            - standardized_mean
            - median
            - min
            - max
            description: Its aggregate.
        factor_clusters:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Derive this many groups of factors by clustering.
        outcome_clusters:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Derive this many groups of outcomes by clustering.
        max_rows:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Expand factors up to this many; by default none is expanded.
        max_columns:
          type: integer
          minimum: 1
          maximum: 5000000
          description: The same for outcomes.
        test:
          type: string
          default: correlation
          enum:
          - correlation
          - means
          - pearson
          - student
          description: The test of each pair.
        algorithm:
          type: string
          default: group_quality
          enum:
          - group_quality
          - data_overview
          description: Picks groups to expand.
        correction:
          type: string
          default: bh
          enum:
          - bonferroni
          - holm
          - hochberg
          - bh
          - by
          - group_bh
          - alpha_investing
          description: For the number of tests.
      required:
      - outcomes
      additionalProperties: false
    Exploration:
      type: object
      properties:
        id:
          type: string
          description: The same for the same question.
          examples: &id020
          - 9c1185a5c5e9fc54
        alpha:
          type: number
          description: The error rate held.
          examples: &id021
          - 0.05
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples: &id022
          - 0.05
        test:
          type: string
          description: The test of each pair.
          examples:
          - correlation
        correction:
          type: string
          description: The first grid's correction.
          examples:
          - bh
        factors:
          type: array
          description: The grid's rows.
          items:
            type: string
        outcomes:
          type: array
          description: The grid's columns.
          items:
            type: string
        groups:
          type: object
          description: The groups shown, and their members.
          examples:
          - sleep:
            - naps
          additionalProperties: {}
        expanded:
          type: array
          description: The groups that analysts have expanded, in order.
          items:
            type: string
        wealth:
          type:
          - number
          - 'null'
          description: The α-wealth, once expanded.
          examples:
          - 0.09
        effect:
          type: array
          items:
            type: array
            items: &id019
              type:
              - number
              - 'null'
          description: The correlation, or the factor's mean less the outcome's.
        p_value:
          type: array
          items:
            type: array
            items: *id019
          description: Before correction; null for an untestable pair.
        discovery:
          type: array
          items:
            type: array
            items:
              type: boolean
          description: After correction.
        rounded:
          type: array
          items:
            type: array
            items:
              type: boolean
          description: Where effect and p-value are rounded toward no effect.
      required:
      - alpha
      - correction
      - cost
      - discovery
      - effect
      - expanded
      - factors
      - groups
      - id
      - outcomes
      - p_value
      - rounded
      - test
      - wealth
      additionalProperties: false
    ExpansionRequest:
      type: object
      properties:
        group:
          type: string
          maxLength: 1024
          description: A group that the grid shows.
      required:
      - group
      additionalProperties: false
    InferenceRequest:
      type: object
      properties:
        alpha:
          type: number
          default: 0.05
          minimum: 0.001
          maximum: 0.5
          description: The error rate to hold, which is also the price.
        outcome:
          type: string
          maxLength: 1024
          description: The column to model.
        features:
          type: array
          items: &id023
            type: string
            maxLength: 1024
          description: The columns to select from; by default all others.
          minItems: 1
        method:
          type: string
          default: lasso
          enum:
          - lasso
          - forward
          description: How to select.
        penalty:
          type: number
          minimum: 9.999999999999999e-51
          maximum: 1.0e+50
          description: λ in ½‖y − Xβ‖² + λ‖β‖₁; by default set from σ.
        standardize:
          type: boolean
          description: Scale X to unit variance; by default only if no penalty is
            given.
        steps:
          type: integer
          minimum: 1
          maximum: 50
          description: The most steps of forward selection.
        stop:
          type: string
          enum:
          - aic
          - fixed
          - sequential
          description: By default `fixed` if steps are given, and otherwise `aic`.
        sigma:
          type: number
          minimum: 9.999999999999999e-51
          maximum: 1.0e+50
          description: The noise's standard deviation; by default estimated.
      required:
      - outcome
      additionalProperties: false
    Coefficient:
      type: object
      properties:
        variable:
          type: string
          description: A selected variable.
          examples:
          - bmi
        estimate:
          type: number
          description: Its least-squares coefficient.
          examples:
          - 5.64
        p_value:
          type: number
          description: Two-sided, given the selection.
          examples:
          - 0.002
        low:
          type:
          - number
          - 'null'
          description: Null if unbounded.
          examples:
          - 4.27
        high:
          type:
          - number
          - 'null'
          description: Null if unbounded.
          examples:
          - 7.01
        discovery:
          type: boolean
          description: After Bonferroni over the selected.
          examples:
          - true
      required:
      - discovery
      - estimate
      - high
      - low
      - p_value
      - variable
      additionalProperties: false
    Inference:
      type: object
      properties:
        id:
          type: string
          description: The same for the same question.
          examples: *id020
        alpha:
          type: number
          description: The error rate held.
          examples: *id021
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples: *id022
        outcome:
          type: string
          description: The variable modelled.
          examples: &id024
          - progression
        rows:
          type: integer
          description: The rows used.
          examples: &id025
          - 442
        method:
          type: string
          description: How it selected.
          examples:
          - lasso
        stop:
          type:
          - string
          - 'null'
          description: Forward selection's rule.
          examples:
          - aic
        features:
          type: integer
          description: How many it selected from.
          examples:
          - 10
        penalty:
          type:
          - number
          - 'null'
          description: The lasso's λ.
          examples:
          - 1925.0
        standardized:
          type:
          - boolean
          - 'null'
          description: Whether λ is for scaled X.
          examples:
          - true
        sigma:
          type:
          - number
          - 'null'
          description: The noise, given or estimated.
          examples:
          - 54.2
        note:
          type:
          - string
          - 'null'
          description: Why there are no coefficients.
          examples:
          - null
        coefficients:
          type: array
          items:
            $ref: '#/components/schemas/Coefficient'
      required:
      - alpha
      - coefficients
      - cost
      - features
      - id
      - method
      - note
      - outcome
      - penalty
      - rows
      - sigma
      - standardized
      - stop
      additionalProperties: false
    PermutationRequest:
      type: object
      properties:
        alpha:
          type: number
          default: 0.05
          minimum: 0.001
          maximum: 0.5
          description: The error rate to hold, which is also the price.
        outcome:
          type: string
          maxLength: 1024
          description: The column to model.
        features:
          type: array
          items: *id023
          description: The columns to select from; by default all others.
          minItems: 1
        permutations:
          type: integer
          default: 1000
          minimum: 1
          maximum: 100000
          description: Shuffles.
        folds:
          type: integer
          default: 5
          minimum: 2
          maximum: 10
          description: Row i is in fold i mod this.
        seed:
          type: integer
          minimum: 0
          maximum: 9007199254740992
          description: For the shuffles; by default a secret of the table.
      required:
      - outcome
      additionalProperties: false
    PermutationTest:
      type: object
      properties:
        id:
          type: string
          description: The same for the same question.
          examples: *id020
        alpha:
          type: number
          description: The error rate held.
          examples: *id021
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples: *id022
        outcome:
          type: string
          description: The variable modelled.
          examples: *id024
        rows:
          type: integer
          description: The rows used.
          examples: *id025
        subsets:
          type: integer
          description: How many were searched.
          examples:
          - 63
        folds:
          type: integer
          description: Of the partition.
          examples:
          - 5
        permutations:
          type: integer
          description: How often the search was repeated.
          examples:
          - 1000
        subset:
          type: array
          description: The features with the lowest error; of equals, the fewest.
          items:
            type: string
        error:
          type: number
          description: Their cross-validated error.
          examples:
          - 0.31
        p_value:
          type: number
          description: The chance of doing as well on shuffled labels.
          examples:
          - 0.004
        discovery:
          type: boolean
          description: Whether the p-value is at most α.
          examples:
          - true
        critical_error:
          type:
          - number
          - 'null'
          description: Errors up to this reject.
          examples:
          - 0.34
        null_errors:
          type: array
          items: *id009
          description: The lowest errors on shuffled labels.
        null_counts:
          type: array
          items:
            type: integer
          description: How often each came up.
      required:
      - alpha
      - cost
      - critical_error
      - discovery
      - error
      - folds
      - id
      - null_counts
      - null_errors
      - outcome
      - p_value
      - permutations
      - rows
      - subset
      - subsets
      additionalProperties: false
  responses:
    4XX:
      description: Refused. Nothing was charged, but for the `answers` of a batch
        that was cut short.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    '503':
      description: Not available now. Retry under the same Idempotency-Key.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
  securitySchemes:
    token:
      type: http
      scheme: bearer
