info:
  description: 'Stops AutoML jobs from overfitting their holdout set.


    **Get a token.** The first `holdoutguard serve` writes the admin token to the
    file `admin-token` in

    its state folder, and prints where that is. Anyone else gets a token from a custodian,
    who issues it

    under *Tokens* or with `holdoutguard token create`. Paste yours into **Authorize**.


    **Call the routes in this order.** With the admin token, the examples run from
    top to bottom.


    1. A custodian seals the labels (*Holdouts*), and issues each job a token (*Tokens*).

    2. The job starts a run, and asks it about candidates (*Runs*). Answers are paid
    from a budget.

    3. It certifies the winner (*Certificates*). That is the score to report.

    4. An auditor reads who spent what (*Audit*).

    5. When the holdout is no longer needed, a custodian erases its labels (*Retiring*).


    The last route is for repairs: it is refused unless the service has reported lost
    spending.


    Every body may also be sent as `application/vnd.holdoutguard.arrays`, which docs/http.md
    describes.

    '
  title: holdoutguard
  version: 0.3.0
servers:
- url: .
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '409':
          $ref: '#/components/responses/conflict'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SealRequest'
            examples:
              churn:
                value:
                  name: churn
                  labels:
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'yes'
                  - 'no'
                  - 'yes'
                  ids:
                  - 101
                  - 102
                  - 103
                  - 104
                  - 105
                  - 106
                  - 107
                  - 108
                  - 109
                  - 110
                  - 111
                  - 112
                  - 113
                  - 114
                  - 115
                  - 116
                  - 117
                  - 118
                  - 119
                  - 120
                  - 121
                  - 122
                  - 123
                  - 124
                  budget_bits: 500
              orders:
                value:
                  name: orders
                  labels:
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'yes'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'no'
                  - 'yes'
                  - 'yes'
                  - 'no'
                  - 'yes'
                  ids:
                  - 105
                  - 106
                  - 107
                  - 108
                  - 109
                  - 110
                  - 111
                  - 112
                  - 113
                  - 114
                  - 115
                  - 116
                  - 117
                  - 118
                  - 119
                  - 120
                  - 121
                  - 122
                  - 123
                  - 124
    get:
      operationId: list_holdouts
      tags:
      - Holdouts
      summary: List the holdouts and tables that the token may see.
      description: 'Roles: custodian, analyst, searcher, auditor.'
      parameters: []
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holdouts'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/editions:
    post:
      operationId: refresh_holdout
      tags:
      - Holdouts
      summary: Refresh a holdout, from all its current rows.
      description: 'Rows that are left out are erased. Later predictions must come
        with `ids`, or state their edition in the path, as in `/holdouts/orders@2/certificates`.
        It needs a service-wide token. Roles: custodian.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: orders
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RefreshRequest'
            example:
              labels:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              ids:
              - 101
              - 102
              - 103
              - 104
              - 105
              - 106
              - 107
              - 108
              - 109
              - 110
              - 111
              - 112
              - 113
              - 114
              - 115
              - 116
              - 117
              - 118
              - 119
              - 120
              - 121
              - 122
              - 123
              - 124
  /v1/holders:
    post:
      operationId: find_holders
      tags:
      - Holdouts
      summary: Find the holdouts that have any of these rows.
      description: 'It is free, and logged. It needs a service-wide token. Roles:
        custodian.'
      parameters:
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
                $ref: '#/components/schemas/Holders'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/HoldersRequest'
            example:
              labels:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              keys:
              - 101
              - 102
              - 103
              - 104
              - 105
              - 106
              - 107
              - 108
              - 109
              - 110
              - 111
              - 112
              - 113
              - 114
              - 115
              - 116
              - 117
              - 118
              - 119
              - 120
              - 121
              - 122
              - 123
              - 124
  /v1/holdouts/{name}:
    get:
      operationId: describe_holdout
      tags:
      - Holdouts
      summary: Describe a holdout.
      description: 'Roles: custodian, analyst, searcher, auditor.'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
    delete:
      operationId: retire
      tags:
      - Retiring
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/budget:
    get:
      operationId: read_budget
      tags:
      - Holdouts
      summary: Read the budget.
      description: 'Roles: custodian, analyst, searcher, auditor.'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
    put:
      operationId: set_budget
      tags:
      - Holdouts
      summary: Set the budget.
      description: 'Raising it never makes a certificate false. Roles: custodian.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        with each request. Roles: custodian, analyst, searcher, auditor.'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/search-rows:
    get:
      operationId: read_search_rows
      tags:
      - Holdouts
      summary: Read which rows are search rows.
      description: 'Runs and slices read only these, so a client may send predictions
        for them alone. Roles: custodian, analyst, searcher, auditor.'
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
                $ref: '#/components/schemas/SearchRows'
            application/vnd.holdoutguard.arrays:
              schema:
                type: string
                contentMediaType: application/vnd.holdoutguard.arrays
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/recounts:
    post:
      operationId: record_recount
      tags:
      - After lost spending
      summary: Record what was truly spent before a loss or a restore.
      description: 'Until then, the most that could have been spent counts. A figure
        that is too low makes later certificates too narrow, so it is logged and shown
        on each of them. Roles: custodian.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RecountRequest'
            example:
              spent: 297.4
              vault_bits: 9.1
              certificates: 3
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '409':
          $ref: '#/components/responses/conflict'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        example: compliance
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/runs:
    post:
      operationId: start_run
      tags:
      - Runs
      summary: Start a run, or join one by name.
      description: 'This is free. Runs draw on the holdout''s budget, so a new one
        resets nothing. A searcher''s run names are its own: it can neither see nor
        join another token''s run. Roles: custodian, analyst, searcher.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunRequest'
            examples:
              search:
                value:
                  mechanism: thresholdout
                  metric: error
                  name: search
              challenge:
                value:
                  mechanism: veto
                  metric: error
                  name: challenge
  /v1/holdouts/{name}/runs/{run}:
    get:
      operationId: describe_run
      tags:
      - Runs
      summary: Describe a run, and say what it needs next.
      description: 'Roles: custodian, analyst, searcher, auditor.'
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/runs/{run}/queries:
    post:
      operationId: query
      tags:
      - Runs
      summary: Ask about one candidate, or a batch.
      description: 'A batch that the budget cuts short gets status 402, with the paid
        answers in `answers`. Roles: custodian, analyst, searcher.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              estimate: 0.21
  /v1/holdouts/{name}/runs/{run}/steps:
    post:
      operationId: step
      tags:
      - Runs
      summary: Choose among candidates, and disclose only the winner.
      description: 'Roles: custodian, analyst, searcher.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
                - 'no'
                - 'no'
                - 'yes'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'yes'
                - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'yes'
                - 'yes'
                - 'no'
                - 'yes'
              - - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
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
      description: 'Nothing is disclosed, so this is free. The example needs the run
        `challenge`, the second example of starting a run. Roles: custodian, analyst,
        searcher.'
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
        example: challenge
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CalibrationRequest'
            example:
              models: starting_model
              candidates:
              - - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              estimates:
              - 0.3
  /v1/holdouts/{name}/certificates:
    post:
      operationId: certify
      tags:
      - Certificates
      summary: Certify predictions.
      description: 'The interval holds whatever searches came before. With a `baseline`,
        it is of the gain over that. Asking the same again is free. Roles: custodian,
        analyst.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              metric: error
    get:
      operationId: list_certificates
      tags:
      - Certificates
      summary: List certificates, newest first.
      description: 'Those of one report or closing count once against `limit`. Roles:
        custodian, analyst, auditor.'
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
        description: Only the answers for the predictions with this SHA-256.
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        description: The `id` in the reply that made it.
      responses:
        '200':
          description: Done.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Certificate'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/gates:
    post:
      operationId: gate
      tags:
      - Certificates
      summary: Ask whether a model beats a baseline, or a limit.
      description: 'It discloses only pass or fail, and so wears the vault far less
        than a certificate. Roles: custodian, analyst.'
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
                $ref: '#/components/schemas/Gate'
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GateRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              baseline:
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
    get:
      operationId: list_gates
      tags:
      - Certificates
      summary: List gates, newest first.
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
        description: Only the answers for the predictions with this SHA-256.
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
                $ref: '#/components/schemas/Gates'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/promotions:
    post:
      operationId: promote
      tags:
      - Promotions
      summary: Decide whether a model replaces the champion.
      description: 'It is a decision, and proves nothing. If the metric has a champion,
        `baseline` must be its predictions, or the reply is 409. Asking the same again
        is free. Roles: custodian, analyst.'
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
                $ref: '#/components/schemas/Promotion'
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PromotionRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              baseline:
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              model: v43
    get:
      operationId: list_promotions
      tags:
      - Promotions
      summary: List decisions, newest first, whether or not they promoted.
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
        description: Only the answers for the predictions with this SHA-256.
        schema:
          type: string
          pattern: ^[0-9a-f]{64}$
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
                $ref: '#/components/schemas/Promotions'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/champions:
    get:
      operationId: list_champions
      tags:
      - Promotions
      summary: List each metric's champion.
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
                $ref: '#/components/schemas/Champions'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/audit:
    get:
      operationId: read_log
      tags:
      - Audit
      summary: Read a page of a holdout's log.
      description: 'Analysts and searchers see only their own token''s entries. Roles:
        custodian, analyst, searcher, auditor.'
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
        name: model
        description: Only entries that involve the model of this name.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: Only entries from this time on. It is in UTC unless it has an
          offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Only entries before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which entries come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/audit/export:
    get:
      operationId: export_log
      tags:
      - Audit
      summary: Download a holdout's log.
      description: 'It streams, as JSON Lines or as CSV that is safe to open in a
        spreadsheet. Roles: custodian, analyst, searcher, auditor.'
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
        name: model
        description: Only entries that involve the model of this name.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: Only entries from this time on. It is in UTC unless it has an
          offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Only entries before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which entries come first.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/answers:
    get:
      operationId: list_answers
      tags:
      - Audit
      summary: List all that the vault has answered, newest first.
      description: 'These are its certificates, gates, promotions and reports, and
        its closing. Roles: custodian, analyst, auditor.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: churn
      - in: query
        name: reference
        description: Only the answers with this id, or for the predictions with this
          digest.
        schema:
          type: string
        required: false
      - in: query
        name: model
        description: Only the answers that involve the model of this name.
        schema:
          type: string
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
                $ref: '#/components/schemas/ListedAnswers'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/totals:
    get:
      operationId: read_totals
      tags:
      - Audit
      summary: Read the spending by token, by tokens' name or by run, largest first.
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
        description: What to add up by. `name` joins the tokens that share a name.
        schema:
          type: string
          default: token
          enum:
          - token
          - name
          - run
        required: false
      - in: query
        name: limit
        description: The most items to return.
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: offset
        description: How many totals to skip.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        name: model
        description: Only entries that involve the model of this name.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: Only entries from this time on. It is in UTC unless it has an
          offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Only entries before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which entries come first.
        schema:
          type: string
          default: oldest
          enum:
          - oldest
          - newest
        required: false
      - in: query
        name: cursor
        description: To get the next page, pass the `cursor` of the reply before.
        schema:
          type: string
          pattern: ^[0-9]{1,18}-[0-9]{1,18}$
        required: false
      - in: query
        name: limit
        description: The most items to return.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        name: model
        description: Only entries that involve the model of this name.
        schema:
          type: string
        required: false
      - in: query
        name: since
        description: Only entries from this time on. It is in UTC unless it has an
          offset.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: until
        description: Only entries before this time.
        schema:
          type: string
          format: date-time
        required: false
      - in: query
        name: order
        description: Which entries come first.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/holdouts/{name}/slices:
    post:
      operationId: find_slices
      tags:
      - Slices
      summary: Find the slices on which predictions do badly.
      description: 'Finding none costs 1 bit. Otherwise it costs about 12 bits, and
        15 to 40 for each slice. Roles: custodian, analyst, searcher.'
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              attributes:
                plan:
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
                - plus
                - basic
              min_size: 10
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '409':
          $ref: '#/components/responses/conflict'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
        custodian, analyst, searcher.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: survey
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
      description: 'Roles: custodian, analyst, searcher.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: survey
      - name: exploration
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: The `id` in the reply that made it.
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
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
  /v1/tables/{name}/explorations/{exploration}/expansions:
    post:
      operationId: expand
      tags:
      - Tables
      summary: Replace a group by its members, and test them under α-investing.
      description: 'The first expansion costs the exploration''s `alpha` again, and
        the rest are free. Roles: custodian, analyst, searcher.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: survey
      - name: exploration
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        description: The `id` in the reply that made it.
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
      description: 'It costs `alpha`. Roles: custodian, analyst, searcher.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: survey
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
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
      description: 'It costs `alpha`. Roles: custodian, analyst, searcher.'
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          minLength: 1
        example: survey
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
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PermutationRequest'
            example:
              outcome: tired
              permutations: 1000
  /v1/holdouts/{name}/reports:
    post:
      operationId: report
      tags:
      - Reports
      summary: Certify several metrics at once, overall and for each segment.
      description: 'The intervals hold together, and are narrower than if they were
        asked for one by one. With a `baseline`, they are of the gains over that.
        Asking the same again is free. Roles: custodian, analyst.'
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
                $ref: '#/components/schemas/Report'
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '402':
          $ref: '#/components/responses/budget_exhausted'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReportRequest'
            example:
              predictions:
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'no'
              - 'yes'
              - 'no'
              - 'no'
              - 'no'
              - 'no'
              - 'yes'
              - 'yes'
              - 'no'
              - 'yes'
              metrics:
              - accuracy
              - f1
  /v1/holdouts/{name}/closing:
    post:
      operationId: close
      tags:
      - Reports
      summary: End a holdout with final scores, which are exact to about one row.
      description: 'This erases its labels for good, and keeps its log and its certificates.
        Roles: custodian.'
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
                $ref: '#/components/schemas/Closing'
        '400':
          $ref: '#/components/responses/malformed_request'
        '401':
          $ref: '#/components/responses/unauthorized'
        '403':
          $ref: '#/components/responses/forbidden'
        '404':
          $ref: '#/components/responses/not_found'
        '409':
          $ref: '#/components/responses/conflict'
        '410':
          $ref: '#/components/responses/holdout_retired'
        '413':
          $ref: '#/components/responses/limit_exceeded'
        '422':
          $ref: '#/components/responses/invalid_request'
        '429':
          $ref: '#/components/responses/rate_limited'
        '503':
          $ref: '#/components/responses/unavailable'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClosingRequest'
            example:
              models:
                final:
                - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'yes'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'yes'
                - 'no'
                - 'yes'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'yes'
                - 'yes'
                - 'no'
                - 'yes'
                constant:
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
                - 'no'
              ids:
              - 101
              - 102
              - 103
              - 104
              - 105
              - 106
              - 107
              - 108
              - 109
              - 110
              - 111
              - 112
              - 113
              - 114
              - 115
              - 116
              - 117
              - 118
              - 119
              - 120
              - 121
              - 122
              - 123
              - 124
tags:
- name: Holdouts
- name: Tokens
- name: Runs
- name: Certificates
- name: Promotions
- name: Audit
- name: Slices
- name: Tables
- name: Reports
- name: Retiring
- name: After lost spending
openapi: 3.1.0
components:
  schemas:
    Answer:
      type: object
      properties:
        value:
          type: number
          description: The value to steer the search by. It is not a score to report.
          examples:
          - 0.21
        source:
          type: string
          description: '`estimate` if your estimate stands, and otherwise `holdout`.'
          examples:
          - estimate
        threshold:
          type:
          - number
          - 'null'
          description: How far the estimate could be off and still stand. Null if
            that is hidden.
          examples:
          - 0.025
        cost_bits:
          type: number
          description: What this answer cost.
          examples:
          - 0.07
        cell:
          type:
          - integer
          - 'null'
          description: The place of a holdout value in the grid that it was rounded
            to.
          examples:
          - 190
        estimate:
          type: number
          description: The estimate that was corrected.
          examples:
          - 0.1
        shift:
          type: number
          description: What was added to the estimate. It is left out if it is 0.
          examples:
          - 0.07
        improved:
          type: boolean
          description: Without an estimate, whether this candidate is the best so
            far.
          examples:
          - true
        placeholder:
          type: boolean
          description: True if the candidate is far behind the best, so that `value`
            is only a stand-in.
          examples:
          - true
        frugal:
          type: boolean
          description: True if the run now gives values only to new bests.
          examples:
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
          description: The kind of problem, for programs to test. docs/http.md lists
            them.
          examples:
          - invalid_request
        detail:
          type: string
          description: What went wrong, and what to do about it.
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
        scope:
          type: string
          description: Which limit was reached, such as `token`.
          examples:
          - token
        needed:
          type: number
          description: The most that the refused request could cost.
          examples:
          - 12.4
        remaining:
          type: number
          description: What is left under that limit.
          examples:
          - 3.1
        reachable:
          type: number
          description: A margin that could be met.
          examples:
          - 0.02
        answers:
          type: array
          description: The answers that a batch got before the budget ran out.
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
          items:
            type:
            - string
            - number
            - boolean
          description: A class, a number or a text for each row.
        task:
          type: string
          enum:
          - classification
          - regression
          - text
          description: By default it is inferred from the labels, except that `text`
            must be stated.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The classes, in the order of probability columns.
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: An id for each row, to align predictions by.
        keys:
          type: array
          items:
            type:
            - string
            - integer
          description: Keys that recognise these rows in other holdouts. By default,
            `ids`.
        groups:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: Each row's group, such as its customer, if rows are related.
        vault:
          type: number
          minimum: 0.0
          maximum: 0.99
          description: The share of rows or groups that only certificates read. By
            default 2/3, or less if they are few. With 0, searches and certificates
            both read all rows.
        weights:
          type: array
          items:
            type: number
          description: A weight for each row, used by every metric.
        attributes:
          type: object
          additionalProperties:
            type: array
            items:
              type:
              - string
              - number
              - boolean
              - 'null'
          description: Columns that analysts may not see, for reports and slices.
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
          description: How many bits all answers may cost. By default, up to 30 sqrt(rows).
        note:
          type: string
          maxLength: 2000
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: What the labels mean, for whoever gets a token.
        features:
          type: string
          maxLength: 1000
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: Where the features are. The service never fetches it.
        features_digest:
          type: string
          maxLength: 256
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: A digest of the features' file.
        recipe:
          type: object
          description: How `split` chose the rows.
          additionalProperties: {}
        period:
          type: array
          minItems: 2
          maxItems: 2
          description: The first and the last time that the rows cover.
          items:
            type: string
            maxLength: 256
            pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
            description: A time.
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
        status:
          type: string
          description: One of fresh, worn, exhausted, retired.
          examples:
          - fresh
        verdict:
          type: string
          description: Whether its results hold, how precise the next would be, and
            what to do.
          examples:
          - Its 3 certificates hold, with 95% confidence, whatever searches came before.
            ...
        notices:
          type: array
          description: Warnings about overridden checks, shared rows and lost spending.
          items:
            type: string
        spending:
          type: string
          description: The figures below, in sentences.
          examples:
          - 31.4 of 800 bits spent. ...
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
          description: What is left of the budget.
          examples:
          - 768.6
        reserve:
          type: number
          description: What searches must leave unspent, so that one certificate can
            still be paid for.
          examples:
          - 10.95
        vault_bits:
          type:
          - number
          - 'null'
          description: How much has been told about the vault, which widens intervals.
            It is null for a table, and for a searcher.
          examples:
          - 4.2
        allowance:
          type:
          - number
          - 'null'
          description: The most that this token may spend, if limited.
          examples:
          - 60.0
        allowance_remaining:
          type:
          - number
          - 'null'
          description: What is left of `allowance`.
          examples:
          - 28.6
        vault_allowance_bits:
          type:
          - number
          - 'null'
          description: This token's limit on vault bits, if any.
          examples:
          - 10.0
        vault_allowance_remaining:
          type:
          - number
          - 'null'
          description: What is left of `vault_allowance_bits`.
          examples:
          - 5.8
        margin:
          type:
          - number
          - 'null'
          description: How far the next certificate would reach from its value, for
            a model like the latest certified, or else at worst. Null if there can
            be none.
          examples:
          - 0.017
        margin_metric:
          type:
          - string
          - 'null'
          description: The metric that `margin` is for.
          examples:
          - error
        margin_of_gain:
          type: boolean
          description: Whether `margin` is for a gain over a baseline.
          examples:
          - false
        margin_at_worst:
          type: boolean
          description: Whether `margin` is for the worst case.
          examples:
          - false
        wear:
          type: number
          description: How worn it is. It starts at 0, and from 1 the holdout counts
            as worn.
          examples:
          - 0.34
        doubtful:
          type: boolean
          description: Whether its results may be false. See `notices`.
          examples:
          - false
        closed:
          type: boolean
          description: Whether it was closed with final scores.
          examples:
          - false
        certificates:
          type:
          - integer
          - 'null'
          description: Those issued outside reports and closings. A searcher sees
            null.
          examples:
          - 3
        gates:
          type:
          - integer
          - 'null'
          description: How many gates it has answered. A searcher sees null.
          examples:
          - 0
        gates_passed:
          type:
          - integer
          - 'null'
          description: How many of those gates passed.
          examples:
          - 0
      required:
      - allowance
      - allowance_remaining
      - certificates
      - closed
      - doubtful
      - gates
      - gates_passed
      - margin
      - margin_at_worst
      - margin_metric
      - margin_of_gain
      - notices
      - remaining
      - reserve
      - spending
      - spent
      - status
      - total
      - unit
      - vault_allowance_bits
      - vault_allowance_remaining
      - vault_bits
      - verdict
      - wear
      additionalProperties: false
    Holdout:
      type: object
      properties:
        id:
          type: string
          description: It never changes, and works wherever a name does.
          examples:
          - h-5f0c2a9e41d7b386
        name:
          type: string
          description: Its name, which can be used again once it is retired.
          examples:
          - churn
        task:
          type: string
          description: classification, regression, text or table.
          examples:
          - classification
        rows:
          type: integer
          description: How many rows are sealed.
          examples:
          - 10000
        groups:
          type: integer
          description: How many groups they form, or 0 without groups.
          examples:
          - 0
        vault:
          type: number
          description: The vault's share of the rows or groups.
          examples:
          - 0.6666666666666666
        search_rows:
          type: integer
          description: How many rows searches read.
          examples:
          - 3341
        vault_rows:
          type: integer
          description: How many rows are in the vault.
          examples:
          - 6659
        effective_rows:
          type: number
          description: How many independent rows the search rows are worth, given
            weights and groups.
          examples:
          - 3341.0
        vault_effective_rows:
          type: number
          description: How many independent rows the vault is worth.
          examples:
          - 6659.0
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The classes, in the order of probability columns.
        classes_declared:
          type: boolean
          description: Whether the custodian listed them.
          examples:
          - false
        loss_cap_chosen:
          type: boolean
          description: Whether the custodian set `loss_cap`.
          examples:
          - false
        loss_cap:
          type: number
          description: The cap on a row's log-loss or absolute error.
          examples:
          - 10.0
        balance:
          type: number
          description: How even the classes are, rounded to a power of 2. It is 1
            for equal classes.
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
          description: The names of the sealed attributes or columns.
          items:
            type: string
        note:
          type:
          - string
          - 'null'
          description: The custodian's note.
          examples:
          - Left in 30 days?
        features:
          type:
          - string
          - 'null'
          description: Where the features are.
          examples:
          - s3://ml/a.csv
        features_digest:
          type:
          - string
          - 'null'
          description: A digest of the features' file.
          examples:
          - 9f86d0
        notices:
          type: array
          description: What readers of its results should know.
          items:
            type: string
        recipe:
          type:
          - object
          - 'null'
          description: How `split` chose the rows.
          examples:
          - {}
          additionalProperties: {}
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the rows cover.
          items:
            type: string
        edition:
          type: integer
          description: 1 at first, and one more after each refresh.
          examples:
          - 1
        vault_edition:
          type: integer
          description: The last edition in which the vault got new rows or labels.
          examples:
          - 1
        first_edition:
          type:
          - object
          - 'null'
          description: After a refresh, the first edition's description, from which
            `verify` starts.
          examples:
          - {}
          additionalProperties: {}
        extra:
          type: object
          description: For a table, more facts, such as its variables.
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
          description: How many entries its log has.
          examples:
          - 204
        answers:
          type: integer
          description: How many answers it has given, including certificates.
          examples:
          - 201
        certificates:
          type:
          - integer
          - 'null'
          description: The `number` of its latest certificate. A searcher sees null.
          examples:
          - 1
        refusals:
          type: integer
          description: How many requests were refused for lack of budget.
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
      - classes_declared
      - columns
      - created
      - edition
      - effective_rows
      - entries
      - extra
      - features
      - features_digest
      - first_edition
      - groups
      - has_ids
      - id
      - loss_cap
      - loss_cap_chosen
      - name
      - note
      - notices
      - period
      - recipe
      - refusals
      - rows
      - search_rows
      - task
      - updated
      - vault
      - vault_edition
      - vault_effective_rows
      - vault_rows
      - weighted
      additionalProperties: false
    RefreshRequest:
      type: object
      properties:
        labels:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: A class, a number or a text for each row.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The classes, in the order of probability columns.
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: An id for each row, to align predictions by.
        keys:
          type: array
          items:
            type:
            - string
            - integer
          description: Keys that recognise these rows in other holdouts. By default,
            `ids`.
        groups:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: Each row's group, such as its customer, if rows are related.
        weights:
          type: array
          items:
            type: number
          description: A weight for each row, used by every metric.
        attributes:
          type: object
          additionalProperties:
            type: array
            items:
              type:
              - string
              - number
              - boolean
              - 'null'
          description: Columns that analysts may not see, for reports and slices.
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
          description: How many bits all answers may cost. By default, up to 30 sqrt(rows).
        note:
          type: string
          maxLength: 2000
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: What the labels mean, for whoever gets a token.
        features:
          type: string
          maxLength: 1000
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: Where the features are. The service never fetches it.
        features_digest:
          type: string
          maxLength: 256
          pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
          description: A digest of the features' file.
        recipe:
          type: object
          description: How `split` chose the rows.
          additionalProperties: {}
        period:
          type: array
          minItems: 2
          maxItems: 2
          description: The first and the last time that the rows cover.
          items:
            type: string
            maxLength: 256
            pattern: ^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$
            description: A time.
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
      additionalProperties: false
    HoldersRequest:
      type: object
      properties:
        labels:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: A class, a number or a text for each row.
        task:
          type: string
          enum:
          - classification
          - regression
          - text
          description: By default it is inferred from the labels, except that `text`
            must be stated.
        keys:
          type: array
          items:
            type:
            - string
            - integer
          description: Keys that recognise these rows in other holdouts. By default,
            `ids`.
        groups:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: Each row's group, such as its customer, if rows are related.
      required:
      - labels
      additionalProperties: false
    Holders:
      type: object
      properties:
        holdouts:
          type: array
          items:
            $ref: '#/components/schemas/Holdout'
        held:
          type: object
          description: 'For each holdout''s id, a flag for each of your rows: is it
            sealed there now?'
          examples:
          - {}
          additionalProperties: {}
        former:
          type: object
          description: Like `held`, for rows that left that holdout at a refresh or
            its retirement.
          examples:
          - {}
          additionalProperties: {}
        complete:
          type: array
          description: The ids of the holdouts for which every shared row was found.
          items:
            type: string
      required:
      - complete
      - former
      - held
      - holdouts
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
          description: Each row's id if it is an integer, and otherwise its XXH3-64
            hash.
      required:
      - keys
      additionalProperties: false
    SearchRows:
      type: object
      properties:
        mask:
          type: array
          items:
            type: boolean
          description: For each row, whether searches read it.
      required:
      - mask
      additionalProperties: false
    RecountRequest:
      type: object
      properties:
        spent:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: All that had been spent, from sealing until the loss.
        vault_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: Its `vault_bits` at the loss. By default, the worst case.
        certificates:
          type: integer
          minimum: 0
          maximum: 1000000000000
          description: Its certificates at the loss. By default, the worst case.
      required:
      - spent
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
          - searcher
          - auditor
          description: What it may do.
        allowance:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The most it may spend, in the budget's unit.
        allowance_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: Another name for `allowance`, as in the Python client.
        vault_allowance_bits:
          type: number
          minimum: 0.0
          maximum: 10000000.0
          description: The most vault bits an analyst may spend.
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
          description: Its id, which is not a secret.
          examples:
          - 9c41e07ab2d5
        name:
          type: string
          description: Who holds it.
          examples:
          - nightly
        role:
          type: string
          description: What it may do.
          examples:
          - analyst
        allowance:
          type:
          - number
          - 'null'
          description: The most it may spend.
          examples:
          - 100.0
        vault_allowance_bits:
          type:
          - number
          - 'null'
          description: The most vault bits it may spend.
          examples:
          - 1.0
        created:
          type: string
          format: date-time
          description: When it was issued.
          examples:
          - '2027-01-04T09:30:00.000Z'
        expires:
          type:
          - string
          - 'null'
          format: date-time
          description: When it expires.
          examples:
          - '2027-01-04T09:30:00.000Z'
        revoked:
          type: boolean
          description: Whether it was revoked.
          examples:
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
      - vault_allowance_bits
      additionalProperties: false
    Token:
      type: object
      properties:
        id:
          type: string
          description: Its id, which is not a secret.
          examples:
          - 9c41e07ab2d5
        name:
          type: string
          description: Who holds it.
          examples:
          - nightly
        role:
          type: string
          description: What it may do.
          examples:
          - analyst
        allowance:
          type:
          - number
          - 'null'
          description: The most it may spend.
          examples:
          - 100.0
        vault_allowance_bits:
          type:
          - number
          - 'null'
          description: The most vault bits it may spend.
          examples:
          - 1.0
        created:
          type: string
          format: date-time
          description: When it was issued.
          examples:
          - '2027-01-04T09:30:00.000Z'
        expires:
          type:
          - string
          - 'null'
          format: date-time
          description: When it expires.
          examples:
          - '2027-01-04T09:30:00.000Z'
        revoked:
          type: boolean
          description: Whether it was revoked.
          examples:
          - false
      required:
      - allowance
      - created
      - expires
      - id
      - name
      - revoked
      - role
      - vault_allowance_bits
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
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        mechanism:
          type: string
          enum:
          - thresholdout
          - autoset
          - aat
          - veto
          - ladder
          description: The rule by which it answers. A new run uses thresholdout by
            default.
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: The run to join, or to start if there is none. By default the
            name is random.
        threshold:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: For thresholdout, how far an estimate may be off, in the metric's
            units.
        noise:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: For thresholdout, the scale of its random noise. By default,
            `threshold` / 50.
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
          description: For autoset and aat, whether features are added (the default)
            or dropped.
        features:
          type: integer
          minimum: 1
          maximum: 1000000
          description: For aat, how many features there are in all.
      additionalProperties: false
    RunInputs:
      type: object
      properties:
        estimates:
          type: string
          description: 'Whether it takes your estimates: `required`, `optional` or
            `none`.'
          examples:
          - optional
        requests:
          type: array
          description: Which of `query` and `step` it answers, with the usual one
            first.
          items:
            type: string
        calibrations:
          type: array
          description: The models that it may ask to be calibrated on.
          items:
            type: string
        settings:
          type: array
          description: The mechanism's own settings.
          items:
            type: string
        vetoes:
          type: boolean
          description: Whether a step may refuse candidates, as veto does.
          examples:
          - false
        shifts:
          type: boolean
          description: Whether it learns how far off the estimates are.
          examples:
          - true
      required:
      - estimates
      - shifts
      - vetoes
      additionalProperties: false
    Run:
      type: object
      properties:
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, if one was chosen.
        mechanism:
          type: string
          enum:
          - thresholdout
          - autoset
          - aat
          - veto
          - ladder
          description: The rule by which it answers. A new run uses thresholdout by
            default.
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$
          description: The run to join, or to start if there is none. By default the
            name is random.
        threshold:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: For thresholdout, how far an estimate may be off, in the metric's
            units.
        noise:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: For thresholdout, the scale of its random noise. By default,
            `threshold` / 50.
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
          description: For autoset and aat, whether features are added (the default)
            or dropped.
        features:
          type: integer
          minimum: 1
          maximum: 1000000
          description: For aat, how many features there are in all.
        name_in_log:
          type: string
          description: Its name in the log. For a searcher, that ends with @ and the
            token's id.
          examples:
          - search
        parameters:
          type: object
          description: The metric's parameters.
          additionalProperties: {}
        takes:
          $ref: '#/components/schemas/RunInputs'
        chosen_cap:
          type:
          - number
          - 'null'
          description: The cap, if one was asked for.
          examples:
          - 1.0
        shift:
          type: number
          description: What it adds to each estimate's loss, once it has learned that
            all are off.
          examples:
          - 0.0
        relative:
          type: boolean
          description: Whether `shift` is a share of that loss.
          examples:
          - false
        prior:
          type: array
          description: How many estimates earlier runs confirmed, and how many they
            corrected.
          items:
            type: integer
        next:
          type: string
          description: 'What to send next: query, step or calibration.'
          examples:
          - query
        calibration:
          type:
          - string
          - 'null'
          description: Which models the next calibration needs.
          examples:
          - starting_model
        answers:
          type: integer
          description: How many answers it has given.
          examples:
          - 0
        reveals:
          type: integer
          description: How many holdout values it has disclosed.
          examples:
          - 0
        spent_bits:
          type: number
          description: What the run has spent.
          examples:
          - 0.0
        frugal_after_bits:
          type:
          - number
          - 'null'
          description: Once answers without an estimate have cost this much, only
            new bests get values.
          examples:
          - 30.0
      required:
      - answers
      - calibration
      - chosen_cap
      - frugal_after_bits
      - name_in_log
      - next
      - relative
      - reveals
      - shift
      - spent_bits
      - takes
      additionalProperties: false
    QueryRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        estimate:
          type: number
          description: Your own estimate of the metric, if you have one.
        candidates:
          type: array
          items:
            type: array
            items:
              anyOf:
              - type:
                - string
                - number
                - boolean
              - type: array
                items:
                  type: number
          description: 'For a batch: each candidate''s predictions.'
        estimates:
          type: array
          items:
            type: number
          description: 'For a batch: each candidate''s estimate.'
      additionalProperties: false
    Answers:
      type: object
      properties:
        answers:
          type: array
          items:
            $ref: '#/components/schemas/Answer'
        frugal_after_bits:
          type: number
          description: Once answers without an estimate have cost this much, only
            new bests get values.
          examples:
          - 30.0
      required:
      - answers
      additionalProperties: false
    StepRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        candidates:
          type: array
          items:
            type: array
            items:
              anyOf:
              - type:
                - string
                - number
                - boolean
              - type: array
                items:
                  type: number
          description: Each candidate's predictions.
        estimates:
          type: array
          items:
            type: number
          description: Your estimate for each candidate. For thresholdout they are
            optional.
        move:
          type: string
          enum:
          - add
          - drop
          description: For aat, what this step does. By default it follows the run's
            direction.
        size:
          type: integer
          minimum: 0
          maximum: 1000000
          description: For aat, how many features each candidate has. By default,
            one more or one fewer than in the last step.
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
          description: '`estimate` if your estimate stands, and otherwise `holdout`.'
          examples:
          - estimate
        threshold:
          type:
          - number
          - 'null'
          description: How far the estimate could be off and still stand. Null if
            that is hidden.
          examples:
          - 1.0
        cost_bits:
          type: number
          description: What this answer cost.
          examples:
          - 0.07
        cell:
          type:
          - integer
          - 'null'
          description: The place of a holdout value in the grid that it was rounded
            to.
          examples:
          - 190
        estimate:
          type: number
          description: The estimate that was corrected.
          examples:
          - 0.1
        shift:
          type: number
          description: What was added to the estimate. It is left out if it is 0.
          examples:
          - 0.07
        improved:
          type: boolean
          description: Without an estimate, whether this candidate is the best so
            far.
          examples:
          - true
        placeholder:
          type: boolean
          description: True if the candidate is far behind the best, so that `value`
            is only a stand-in.
          examples:
          - true
        frugal:
          type: boolean
          description: True if the run now gives values only to new bests.
          examples:
          - true
        index:
          type:
          - integer
          - 'null'
          description: The winner's position, from 0. Null for a placeholder, or if
            veto refused all.
          examples:
          - 2
        rank:
          type:
          - integer
          - 'null'
          description: The winner's place among your estimates, from 1.
          examples:
          - 1
        candidates:
          type: integer
          description: How many candidates were sent.
          examples:
          - 3
        contenders:
          type: integer
          description: How many candidates had estimates good enough to win.
          examples:
          - 3
        vetoed:
          type: array
          description: For veto, the positions of the candidates that it refused.
          items:
            type: integer
        frugal_after_bits:
          type: number
          description: Once answers without an estimate have cost this much, only
            new bests get values.
          examples:
          - 30.0
      required:
      - candidates
      - cost_bits
      - index
      - source
      - value
      additionalProperties: false
    CalibrationRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        candidates:
          type: array
          items:
            type: array
            items:
              anyOf:
              - type:
                - string
                - number
                - boolean
              - type: array
                items:
                  type: number
          description: Each candidate's predictions.
        estimates:
          type: array
          items:
            type: number
          description: Your estimate for each candidate. For thresholdout they are
            optional.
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
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: A name for the model. Except in a promotion, it keeps the one
            that it last had.
        baseline:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: The predictions of a model to compare with, in the same layout.
        baseline_model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: The baseline's name. By default, the one that it last had.
        margin:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: How far the interval may reach from its value. A wider one
            wears the vault less.
      required:
      - predictions
      additionalProperties: false
    Certificate:
      type: object
      properties:
        id:
          type: string
          description: Quote this id, so that others can look the answer up.
          examples:
          - c-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        baseline_model:
          type:
          - string
          - 'null'
          description: The baseline's name.
          examples:
          - v41
        baseline:
          type:
          - string
          - 'null'
          description: The SHA-256 of the baseline's predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        confidence:
          type: number
          description: The chance that all the answers of this edition of the holdout
            are true.
          examples:
          - 0.95
        cost_bits:
          type: number
          description: What it took from the budget.
          examples:
          - 12.4
        vault_cost_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits`, which widens later intervals.
          examples:
          - 2.3
        vault_full_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits` once a refresh has changed
            the vault.
          examples:
          - 2.9
        edition:
          type: integer
          description: The holdout's edition that answered.
          examples:
          - 1
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the holdout's rows cover.
          items:
            type: string
        notices:
          type: array
          description: Warnings that belong with this answer.
          items:
            type: string
        repeated:
          type:
          - boolean
          - 'null'
          description: True if it was asked before, and so is free.
          examples:
          - true
        issued:
          type: string
          format: date-time
          description: When the answer was first given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        metric:
          type: string
          description: What was measured.
          examples:
          - error
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, where the metric has one.
        parameters:
          type: object
          description: The metric's other parameters.
          examples:
          - {}
          additionalProperties: {}
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        exact:
          type: boolean
          description: True if its interval is proved, and false if it is approximate.
          examples:
          - true
        cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, or else the largest loss that the
            interval allows for.
          examples:
          - 1.0
        chosen_cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, if a user chose one.
          examples:
          - 1.0
        number:
          type: integer
          description: Its place among the vault's certificates. A report takes one
            number, and new vault rows start the count again.
          examples:
          - 1
        disclosed_bits:
          type: number
          description: The holdout's `vault_bits` before this answer.
          examples:
          - 0.0
        disclosed:
          type:
          - object
          - 'null'
          description: The answer in coded form, from which `verify` checks its price.
          examples:
          - {}
          additionalProperties: {}
        value:
          type:
          - number
          - 'null'
          description: The score, or the gain over the baseline.
          examples:
          - 0.1503
        low:
          type:
          - number
          - 'null'
          description: The interval's lower end, or null if it has none.
          examples:
          - 0.1401
        high:
          type:
          - number
          - 'null'
          description: The interval's upper end, or null if it has none.
          examples:
          - 0.1609
        margin:
          type:
          - number
          - 'null'
          description: The margin that was asked for.
          examples:
          - 1.0
        cell:
          type:
          - integer
          - 'null'
          description: The value's cell, in a certificate from release 0.1.0.
          examples:
          - 1
      required:
      - confidence
      - cost_bits
      - digest
      - disclosed_bits
      - edition
      - exact
      - high
      - holdout
      - id
      - issued
      - low
      - metric
      - number
      - parameters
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
          description: Pass it as `cursor` to get the next page. The last page has
            null.
          examples:
          - 1798968600000-4
      required:
      - certificates
      - cursor
      additionalProperties: false
    GateRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: A name for the model. Except in a promotion, it keeps the one
            that it last had.
        baseline:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: The predictions of a model to compare with, in the same layout.
        baseline_model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: The baseline's name. By default, the one that it last had.
        limit:
          type: number
          description: The score to beat. With a baseline it is the gain to beat,
            and 0 by default.
      required:
      - predictions
      additionalProperties: false
    Gate:
      type: object
      properties:
        id:
          type: string
          description: Quote this id, so that others can look the answer up.
          examples:
          - c-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        baseline_model:
          type:
          - string
          - 'null'
          description: The baseline's name.
          examples:
          - v41
        baseline:
          type:
          - string
          - 'null'
          description: The SHA-256 of the baseline's predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        confidence:
          type: number
          description: The chance that all the answers of this edition of the holdout
            are true.
          examples:
          - 0.95
        cost_bits:
          type: number
          description: What it took from the budget.
          examples:
          - 12.4
        vault_cost_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits`, which widens later intervals.
          examples:
          - 2.3
        vault_full_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits` once a refresh has changed
            the vault.
          examples:
          - 2.9
        edition:
          type: integer
          description: The holdout's edition that answered.
          examples:
          - 1
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the holdout's rows cover.
          items:
            type: string
        notices:
          type: array
          description: Warnings that belong with this answer.
          items:
            type: string
        repeated:
          type:
          - boolean
          - 'null'
          description: True if it was asked before, and so is free.
          examples:
          - true
        issued:
          type: string
          format: date-time
          description: When the answer was first given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        metric:
          type: string
          description: What was measured.
          examples:
          - error
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, where the metric has one.
        parameters:
          type: object
          description: The metric's other parameters.
          examples:
          - {}
          additionalProperties: {}
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        exact:
          type: boolean
          description: True if its interval is proved, and false if it is approximate.
          examples:
          - true
        cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, or else the largest loss that the
            interval allows for.
          examples:
          - 1.0
        chosen_cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, if a user chose one.
          examples:
          - 1.0
        number:
          type: integer
          description: Its place among the vault's certificates. A report takes one
            number, and new vault rows start the count again.
          examples:
          - 1
        disclosed_bits:
          type: number
          description: The holdout's `vault_bits` before this answer.
          examples:
          - 0.0
        disclosed:
          type:
          - object
          - 'null'
          description: The answer in coded form, from which `verify` checks its price.
          examples:
          - {}
          additionalProperties: {}
        passed:
          type: boolean
          description: Whether the model is shown to be better than the limit.
          examples:
          - true
        limit:
          type: number
          description: The score, or the gain over the baseline, to beat.
          examples:
          - 0.0
      required:
      - confidence
      - cost_bits
      - digest
      - disclosed_bits
      - edition
      - exact
      - holdout
      - id
      - issued
      - limit
      - metric
      - number
      - parameters
      - passed
      additionalProperties: false
    Gates:
      type: object
      properties:
        gates:
          type: array
          items:
            $ref: '#/components/schemas/Gate'
        cursor:
          type:
          - string
          - 'null'
          description: Pass it as `cursor` to get the next page. The last page has
            null.
          examples:
          - 1798968600000-4
      required:
      - cursor
      - gates
      additionalProperties: false
    PromotionRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: A name for the model. Except in a promotion, it keeps the one
            that it last had.
        baseline:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: The predictions of a model to compare with, in the same layout.
        baseline_model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: The baseline's name. By default, the one that it last had.
        by:
          type:
          - array
          - string
          items:
            type:
            - string
            - number
            - boolean
            - 'null'
          description: The model is not promoted if it is clearly worse in one of
            these segments. Give each row's value, or name a sealed attribute.
        force:
          type: boolean
          description: Promote it without comparing. Only a custodian may.
      required:
      - predictions
      additionalProperties: false
    Promotion:
      type: object
      properties:
        id:
          type: string
          description: Quote this id, so that others can look the answer up.
          examples:
          - c-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        baseline_model:
          type:
          - string
          - 'null'
          description: The baseline's name.
          examples:
          - v41
        baseline:
          type:
          - string
          - 'null'
          description: The SHA-256 of the baseline's predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        confidence:
          type: number
          description: The chance that all the answers of this edition of the holdout
            are true.
          examples:
          - 0.95
        cost_bits:
          type: number
          description: What it took from the budget.
          examples:
          - 12.4
        vault_cost_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits`, which widens later intervals.
          examples:
          - 2.3
        vault_full_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits` once a refresh has changed
            the vault.
          examples:
          - 2.9
        edition:
          type: integer
          description: The holdout's edition that answered.
          examples:
          - 1
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the holdout's rows cover.
          items:
            type: string
        notices:
          type: array
          description: Warnings that belong with this answer.
          items:
            type: string
        repeated:
          type:
          - boolean
          - 'null'
          description: True if it was asked before, and so is free.
          examples:
          - true
        issued:
          type: string
          format: date-time
          description: When the answer was first given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        metric:
          type: string
          description: What was measured.
          examples:
          - error
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, where the metric has one.
        parameters:
          type: object
          description: The metric's other parameters.
          examples:
          - {}
          additionalProperties: {}
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        exact:
          type: boolean
          description: True if its interval is proved, and false if it is approximate.
          examples:
          - true
        cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, or else the largest loss that the
            interval allows for.
          examples:
          - 1.0
        chosen_cap:
          type:
          - number
          - 'null'
          description: The cap on one row's loss, if a user chose one.
          examples:
          - 1.0
        number:
          type: integer
          description: Its place among the vault's certificates. A report takes one
            number, and new vault rows start the count again.
          examples:
          - 1
        disclosed_bits:
          type: number
          description: The holdout's `vault_bits` before this answer.
          examples:
          - 0.0
        disclosed:
          type:
          - object
          - 'null'
          description: The answer in coded form, from which `verify` checks its price.
          examples:
          - {}
          additionalProperties: {}
        promoted:
          type: boolean
          description: Whether the model became the champion.
          examples:
          - true
        reason:
          type: string
          description: Why, in a sentence.
          examples:
          - It did better on the holdout.
        by:
          type:
          - string
          - 'null'
          description: The sealed attribute that `by` named, or else a digest of the
            segments.
          examples:
          - region
      required:
      - confidence
      - cost_bits
      - digest
      - disclosed_bits
      - edition
      - exact
      - holdout
      - id
      - issued
      - metric
      - number
      - parameters
      - promoted
      - reason
      additionalProperties: false
    Promotions:
      type: object
      properties:
        promotions:
          type: array
          items:
            $ref: '#/components/schemas/Promotion'
        cursor:
          type:
          - string
          - 'null'
          description: Pass it as `cursor` to get the next page. The last page has
            null.
          examples:
          - 1798968600000-4
      required:
      - cursor
      - promotions
      additionalProperties: false
    Champion:
      type: object
      properties:
        metric:
          type: string
          description: What was measured.
          examples:
          - error
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, where the metric has one.
        parameters:
          type: object
          description: The metric's other parameters.
          examples:
          - {}
          additionalProperties: {}
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        since:
          type: string
          format: date-time
          description: When it was promoted.
          examples:
          - '2027-01-04T09:30:00.000Z'
        promotion:
          type: string
          description: The id of the promotion that made it the champion.
          examples:
          - p-0d6e3b71a59c24f8
        certificate:
          description: Its latest certificate, if it has one.
          anyOf:
          - $ref: '#/components/schemas/Certificate'
          - type: 'null'
      required:
      - digest
      - metric
      - parameters
      - promotion
      - since
      additionalProperties: false
    Champions:
      type: object
      properties:
        champions:
          type: array
          items:
            $ref: '#/components/schemas/Champion'
      required:
      - champions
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
          description: When it was written to the log.
          examples:
          - '2027-01-04T09:30:00.000Z'
        kind:
          type: string
          description: What happened, such as `query`, `certificate` or `budget`.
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
          description: The run that it belongs to, if any.
          examples:
          - search
        answers:
          type: integer
          description: How many answers it holds.
          examples:
          - 1
        unit:
          type: string
          description: The unit of `cost`, `spent` and `total`.
          examples:
          - bits
        cost:
          type: number
          description: What this entry took from the budget.
          examples:
          - 1.0
        spent:
          type: number
          description: What had been spent, up to and including this entry.
          examples:
          - 1.0
        total:
          type: number
          description: The whole budget at that time.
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
          description: Read on until this is null. A page may be short even if it
            is not the last.
          examples:
          - 1798968600000-4
      required:
      - cursor
      - entries
      additionalProperties: false
    ListedAnswer:
      type: object
      properties:
        kind:
          type: string
          description: One of certificate, gate, promotion, report, closing.
          examples:
          - certificate
        time:
          type: string
          format: date-time
          description: When it was given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        details:
          type: object
          description: The answer, as its own route returns it.
          examples:
          - id: c-0d6e3b71a59c24f8
          additionalProperties: {}
      required:
      - details
      - kind
      - time
      additionalProperties: false
    ListedAnswers:
      type: object
      properties:
        answers:
          type: array
          items:
            $ref: '#/components/schemas/ListedAnswer'
        cursor:
          type:
          - string
          - 'null'
          description: Pass it as `cursor` to get the next page. The last page has
            null.
          examples:
          - 1798968600000-4
      required:
      - answers
      - cursor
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
          description: What it has spent, in the budget's unit.
          examples:
          - 31.4
        answers:
          type: integer
          description: How many answers it got.
          examples:
          - 200
        tokens:
          type: integer
          description: How many tokens it adds up; 0 for a run.
          examples:
          - 1
        revoked:
          type: integer
          description: How many of those are revoked.
          examples:
          - 0
      required:
      - answers
      - id
      - name
      - revoked
      - spent
      - tokens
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
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        k:
          type: integer
          default: 5
          minimum: 1
          maximum: 50
          description: The most slices to return.
        method:
          type: string
          default: lattice
          enum:
          - lattice
          - tree
          description: '`lattice` tries every combination of conditions, and `tree`
            grows a decision tree.'
        max_depth:
          type: integer
          minimum: 1
          maximum: 4
          description: The most conditions in a slice. By default 2, or 3 in a tree.
        min_size:
          type: integer
          default: 30
          minimum: 10
          maximum: 5000000
          description: The fewest search rows in a slice, and outside it.
        min_effect:
          type: number
          default: 0.45
          minimum: 0.0
          maximum: 100.0
          description: How much worse than the rest a slice must be, in standard deviations.
        alpha:
          type: number
          default: 0.05
          minimum: 0.0
          maximum: 0.5
          description: The chance of a false slice that you accept.
        correction:
          type: string
          default: bonferroni
          enum:
          - bonferroni
          - bh
          - alpha_investing
          description: How to allow for the number of slices tested.
        bins:
          type: integer
          default: 5
          minimum: 2
          maximum: 50
          description: How many ranges a numeric attribute is cut into.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        attributes:
          type: object
          additionalProperties:
            type: array
            items:
              type:
              - string
              - number
              - boolean
              - 'null'
          description: Columns to slice by. Like predictions, they cover all rows
            or the search rows.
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
          description: The value to compare with, or null if the operator takes none.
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
          description: How many search rows it has, perhaps rounded down.
          examples:
          - 412
        size_is_exact:
          type: boolean
          description: False if `size` was rounded down, as it is with a sealed attribute.
          examples:
          - true
        loss:
          type: number
          description: Its mean loss, rounded.
          examples:
          - 0.41
        loss_cells:
          type: integer
          description: How many values `loss` could have been rounded to.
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
          description: The most slices that it could return.
          examples:
          - 5
        slices:
          type: array
          description: How many slices there were to choose from, at each depth.
          items:
            type: integer
        loss_cells:
          type: integer
          description: How many values the overall loss could be rounded to.
          examples:
          - 282
        sizes:
          type: integer
          description: How many values a size could be rounded to.
          examples:
          - 1
        effect_sizes:
          type: integer
          description: How many values an effect size could be rounded to.
          examples:
          - 13
        p_values:
          type: integer
          description: How many values a p-value could be rounded to.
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
          description: The most slices to return.
        method:
          type: string
          default: lattice
          enum:
          - lattice
          - tree
          description: '`lattice` tries every combination of conditions, and `tree`
            grows a decision tree.'
        max_depth:
          type: integer
          minimum: 1
          maximum: 4
          description: The most conditions in a slice. By default 2, or 3 in a tree.
        min_size:
          type: integer
          default: 30
          minimum: 10
          maximum: 5000000
          description: The fewest search rows in a slice, and outside it.
        min_effect:
          type: number
          default: 0.45
          minimum: 0.0
          maximum: 100.0
          description: How much worse than the rest a slice must be, in standard deviations.
        alpha:
          type: number
          default: 0.05
          minimum: 0.0
          maximum: 0.5
          description: The chance of a false slice that you accept.
        correction:
          type: string
          default: bonferroni
          enum:
          - bonferroni
          - bh
          - alpha_investing
          description: How to allow for the number of slices tested.
        bins:
          type: integer
          default: 5
          minimum: 2
          maximum: 50
          description: How many ranges a numeric attribute is cut into.
      additionalProperties: false
    Slices:
      type: object
      properties:
        metric:
          type: string
          description: What was measured.
          examples:
          - error
        parameters:
          type: object
          description: The metric's parameters.
          additionalProperties: {}
        pos_label:
          type:
          - string
          - number
          - boolean
          - 'null'
          description: The positive class, if one was chosen.
        cap:
          type: number
          description: The cap on one row's loss.
          examples:
          - 1.0
        overall_loss:
          type:
          - number
          - 'null'
          description: The rounded mean loss of all search rows, or null if no slice
            was found.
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
          description: The sealed attributes that were searched.
          items:
            type: string
        unused:
          type: array
          description: Your attributes that could form no slice, as no value has enough
            rows.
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
      - unused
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
            items:
              type:
              - string
              - number
              - boolean
              - 'null'
          description: Numbers or text by column, with null for a gap.
        groups:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: Each row's customer or patient, if one may have several rows.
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
          description: The rate of false discoveries that you accept. It is also the
            price.
        outcomes:
          type: array
          items:
            type: string
            maxLength: 1024
          description: The columns, or groups of columns, to explain.
          minItems: 1
        factors:
          type: array
          items:
            type: string
            maxLength: 1024
          description: The columns or groups to test against them. By default, all
            other columns.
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
          description: How a group's columns become one. By default, their mean.
        aggregates:
          type: object
          maxLength: 10000
          description: Another aggregate for each group that is named here.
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
          description: Cluster the factors into at most this many groups.
        outcome_clusters:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Cluster the outcomes into at most this many groups.
        max_rows:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Expand groups of factors while the grid stays within this many
            rows.
        max_columns:
          type: integer
          minimum: 1
          maximum: 5000000
          description: Expand groups of outcomes while it stays within this many columns.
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
          description: How to choose the groups to expand.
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
          description: How to allow for the number of tests.
      required:
      - outcomes
      additionalProperties: false
    Exploration:
      type: object
      properties:
        id:
          type: string
          description: Its id. Asking the same question again gives the same one.
          examples:
          - 9c1185a5c5e9fc54
        alpha:
          type: number
          description: The `alpha` that was asked for.
          examples:
          - 0.05
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples:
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
          description: The α that is left for testing expansions. Null before the
            first.
          examples:
          - 0.09
        effect:
          type: array
          items:
            type: array
            items:
              type:
              - number
              - 'null'
          description: Each pair's correlation, or the factor's mean minus the outcome's.
        p_value:
          type: array
          items:
            type: array
            items:
              type:
              - number
              - 'null'
          description: Each pair's uncorrected p-value, or null if it cannot be tested.
        discovery:
          type: array
          items:
            type: array
            items:
              type: boolean
          description: Whether each pair is significant after the correction.
        rounded:
          type: array
          items:
            type: array
            items:
              type: boolean
          description: Whether made-up rows were mixed in to hide single rows, weakening
            the effect.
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
          description: The rate of false discoveries that you accept. It is also the
            price.
        outcome:
          type: string
          maxLength: 1024
          description: The column to model.
        features:
          type: array
          items:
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
          description: How to select features.
        penalty:
          type: number
          minimum: 9.999999999999999e-51
          maximum: 1.0e+50
          description: The lasso's λ, in ½‖y − Xβ‖² + λ‖β‖₁. By default it is set
            from `sigma`.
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
          description: A two-sided p-value that allows for the selection.
          examples:
          - 0.002
        low:
          type:
          - number
          - 'null'
          description: The interval's lower end, or null if it has none.
          examples:
          - 4.27
        high:
          type:
          - number
          - 'null'
          description: The interval's upper end, or null if it has none.
          examples:
          - 7.01
        discovery:
          type: boolean
          description: Whether it passed both the corrected test and the robust one.
          examples:
          - true
        withheld:
          type:
          - string
          - 'null'
          description: Why it is not a discovery, if it failed only the robust test.
          examples:
          - It is significant only if ...
      required:
      - discovery
      - estimate
      - high
      - low
      - p_value
      - variable
      - withheld
      additionalProperties: false
    Inference:
      type: object
      properties:
        id:
          type: string
          description: Its id. Asking the same question again gives the same one.
          examples:
          - 9c1185a5c5e9fc54
        alpha:
          type: number
          description: The `alpha` that was asked for.
          examples:
          - 0.05
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples:
          - 0.05
        outcome:
          type: string
          description: The variable modelled.
          examples:
          - progression
        rows:
          type: integer
          description: How many rows were used.
          examples:
          - 442
        method:
          type: string
          description: How features were selected.
          examples:
          - lasso
        stop:
          type:
          - string
          - 'null'
          description: The rule that ended forward selection.
          examples:
          - aic
        features:
          type: integer
          description: How many features it selected from.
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
          description: Whether the features were scaled to unit variance.
          examples:
          - true
        sigma:
          type:
          - number
          - 'null'
          description: The noise's standard deviation, as given or estimated.
          examples:
          - 54.2
        note:
          type:
          - string
          - 'null'
          description: Why there are no coefficients.
          examples:
          - No variable was selected.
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
          description: The rate of false discoveries that you accept. It is also the
            price.
        outcome:
          type: string
          maxLength: 1024
          description: The column to model.
        features:
          type: array
          items:
            type: string
            maxLength: 1024
          description: The columns to select from; by default all others.
          minItems: 1
        permutations:
          type: integer
          default: 1000
          minimum: 1
          maximum: 100000
          description: How often to shuffle the labels.
        folds:
          type: integer
          default: 5
          minimum: 2
          maximum: 10
          description: Folds for cross-validation. Rows or groups are dealt to them
            in turn.
        seed:
          type: integer
          minimum: 0
          maximum: 9007199254740992
          description: Another seed gives other shuffles.
      required:
      - outcome
      additionalProperties: false
    PermutationTest:
      type: object
      properties:
        id:
          type: string
          description: Its id. Asking the same question again gives the same one.
          examples:
          - 9c1185a5c5e9fc54
        alpha:
          type: number
          description: The `alpha` that was asked for.
          examples:
          - 0.05
        cost:
          type: number
          description: The α charged; 0 for a question asked before.
          examples:
          - 0.05
        outcome:
          type: string
          description: The variable modelled.
          examples:
          - progression
        rows:
          type: integer
          description: How many rows were used.
          examples:
          - 442
        subsets:
          type: integer
          description: How many subsets of features were tried.
          examples:
          - 63
        folds:
          type: integer
          description: How many folds the cross-validation had.
          examples:
          - 5
        permutations:
          type: integer
          description: How often the search was repeated.
          examples:
          - 1000
        subset:
          type: array
          description: A small set of features whose error is within a few rows of
            the lowest.
          items:
            type: string
        error:
          type: number
          description: The lowest cross-validated error, with noise.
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
          description: The highest error that would count as a discovery.
          examples:
          - 0.34
        null_errors:
          type: array
          items:
            type: number
          description: The lowest errors on shuffled labels.
        null_counts:
          type: array
          items:
            type: integer
          description: How often each of `null_errors` came up.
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
    ReportRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        predictions:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: A label, a number or probabilities for each row.
        model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: A name for the model. Except in a promotion, it keeps the one
            that it last had.
        baseline:
          type: array
          items:
            anyOf:
            - type:
              - string
              - number
              - boolean
            - type: array
              items:
                type: number
          description: The predictions of a model to compare with, in the same layout.
        baseline_model:
          type: string
          pattern: ^[^\x00-\x1f\x7f]{1,256}$
          description: The baseline's name. By default, the one that it last had.
        metrics:
          type: array
          description: What to measure. By default error, or mse for regression.
          items:
            anyOf:
            - type: string
              enum:
              - error
              - accuracy
              - balanced_accuracy
              - precision
              - recall
              - f1
              - f1_macro
              - mcc
              - matthews_corrcoef
              - cost
              - top_k_error
              - top_k_accuracy
              - roc_auc
              - roc_auc_ovr
              - average_precision
              - log_loss
              - neg_log_loss
              - brier
              - neg_brier_score
              - mse
              - neg_mean_squared_error
              - rmse
              - neg_root_mean_squared_error
              - mae
              - neg_mean_absolute_error
              - mape
              - neg_mean_absolute_percentage_error
              - pinball
              - bias
              - r2
            - type: object
              properties:
                name:
                  type: string
                  enum:
                  - error
                  - accuracy
                  - balanced_accuracy
                  - precision
                  - recall
                  - f1
                  - f1_macro
                  - mcc
                  - matthews_corrcoef
                  - cost
                  - top_k_error
                  - top_k_accuracy
                  - roc_auc
                  - roc_auc_ovr
                  - average_precision
                  - log_loss
                  - neg_log_loss
                  - brier
                  - neg_brier_score
                  - mse
                  - neg_mean_squared_error
                  - rmse
                  - neg_root_mean_squared_error
                  - mae
                  - neg_mean_absolute_error
                  - mape
                  - neg_mean_absolute_percentage_error
                  - pinball
                  - bias
                  - r2
                pos_label:
                  type:
                  - string
                  - number
                  - boolean
                  description: The positive class.
                matrix:
                  type: array
                  description: This is a square table of costs, with a row for each
                    true class and a column for each predicted one, up to 100. No
                    cost is negative, and some are above 0.
                  items:
                    type: array
                    items:
                      type: number
                quantile:
                  type: number
                  description: This is the quantile that is predicted, between 0 and
                    1.
                k:
                  type: integer
                  description: This is how many guesses count, a whole number.
                threshold:
                  type: number
                  description: This is the least score that counts as positive.
                top:
                  type: number
                  description: This is the share of rows to count as positive, between
                    0 and 1.
              required:
              - name
            description: 'A metric. Give parameters as in {"name": "pinball", "quantile":
              0.9}.'
        by:
          type:
          - array
          - string
          items:
            type:
            - string
            - number
            - boolean
            - 'null'
          description: Segments to score separately, such as regions. Give each row's
            value, or name a sealed attribute.
      required:
      - predictions
      additionalProperties: false
    Question:
      type: object
      properties:
        metric:
          type: string
          description: The metric's name.
          examples:
          - error
        segment:
          type:
          - string
          - 'null'
          description: The segment's name, or null for the score on all rows.
          examples:
          - north
        too_small:
          type:
          - boolean
          - 'null'
          description: True if the segment has too few rows to score.
          examples:
          - true
      required:
      - metric
      - segment
      additionalProperties: true
    Report:
      type: object
      properties:
        id:
          type: string
          description: Quote this id, so that others can look the scores up.
          examples:
          - r-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        baseline_model:
          type:
          - string
          - 'null'
          description: The baseline's name.
          examples:
          - v41
        baseline:
          type:
          - string
          - 'null'
          description: The SHA-256 of the baseline's predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        confidence:
          type: number
          description: The chance that all the answers of this edition of the holdout
            are true.
          examples:
          - 0.95
        cost_bits:
          type: number
          description: What it took from the budget.
          examples:
          - 12.4
        vault_cost_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits`, which widens later intervals.
          examples:
          - 2.3
        vault_full_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits` once a refresh has changed
            the vault.
          examples:
          - 2.9
        edition:
          type: integer
          description: The holdout's edition that answered.
          examples:
          - 1
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the holdout's rows cover.
          items:
            type: string
        notices:
          type: array
          description: Warnings that belong with this answer.
          items:
            type: string
        repeated:
          type:
          - boolean
          - 'null'
          description: True if it was asked before, and so is free.
          examples:
          - true
        issued:
          type: string
          format: date-time
          description: When the answer was first given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        questions:
          type: integer
          description: How many new intervals it gave. They all hold together.
          examples:
          - 7
        certificates:
          type: array
          items:
            $ref: '#/components/schemas/Question'
        digest:
          type: string
          description: The SHA-256 of the predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        metrics:
          type: array
          description: The metrics that were asked for.
          items:
            type: string
        by:
          type:
          - string
          - 'null'
          description: The sealed attribute that `by` named, or else the SHA-256 of
            the segments.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        levels:
          type:
          - array
          - 'null'
          description: The sealed attribute's values, if this is the first report
            to name them. It is null if too little budget was left for that.
          items:
            type: string
        unanswered:
          type: array
          description: The scores for which too little budget was left.
          items:
            $ref: '#/components/schemas/Question'
      required:
      - certificates
      - confidence
      - cost_bits
      - digest
      - edition
      - holdout
      - id
      - issued
      - metrics
      - questions
      - unanswered
      additionalProperties: false
    ClosingRequest:
      type: object
      properties:
        ids:
          type: array
          items:
            type:
            - string
            - integer
          description: Each row's id, if rows are in another order.
        classes:
          type: array
          items:
            type:
            - string
            - number
            - boolean
          description: The class of each probability column, if not the holdout's
            own order.
        metric:
          anyOf:
          - type: string
            enum:
            - error
            - accuracy
            - balanced_accuracy
            - precision
            - recall
            - f1
            - f1_macro
            - mcc
            - matthews_corrcoef
            - cost
            - top_k_error
            - top_k_accuracy
            - roc_auc
            - roc_auc_ovr
            - average_precision
            - log_loss
            - neg_log_loss
            - brier
            - neg_brier_score
            - mse
            - neg_mean_squared_error
            - rmse
            - neg_root_mean_squared_error
            - mae
            - neg_mean_absolute_error
            - mape
            - neg_mean_absolute_percentage_error
            - pinball
            - bias
            - r2
          - type: object
            properties:
              name:
                type: string
                enum:
                - error
                - accuracy
                - balanced_accuracy
                - precision
                - recall
                - f1
                - f1_macro
                - mcc
                - matthews_corrcoef
                - cost
                - top_k_error
                - top_k_accuracy
                - roc_auc
                - roc_auc_ovr
                - average_precision
                - log_loss
                - neg_log_loss
                - brier
                - neg_brier_score
                - mse
                - neg_mean_squared_error
                - rmse
                - neg_root_mean_squared_error
                - mae
                - neg_mean_absolute_error
                - mape
                - neg_mean_absolute_percentage_error
                - pinball
                - bias
                - r2
              pos_label:
                type:
                - string
                - number
                - boolean
                description: The positive class.
              matrix:
                type: array
                description: This is a square table of costs, with a row for each
                  true class and a column for each predicted one, up to 100. No cost
                  is negative, and some are above 0.
                items:
                  type: array
                  items:
                    type: number
              quantile:
                type: number
                description: This is the quantile that is predicted, between 0 and
                  1.
              k:
                type: integer
                description: This is how many guesses count, a whole number.
              threshold:
                type: number
                description: This is the least score that counts as positive.
              top:
                type: number
                description: This is the share of rows to count as positive, between
                  0 and 1.
            required:
            - name
          description: 'By default error, or mse for regression. Give parameters as
            in {"name": "pinball", "quantile": 0.9}.'
        cap:
          type: number
          minimum: 0.0
          maximum: 1.0e+120
          description: A lower cap on one row's loss than the holdout's.
        pos_label:
          type:
          - string
          - number
          - boolean
          description: Of two classes, the positive one, which a lone column of scores
            is for.
        models:
          type: object
          minLength: 1
          description: The final models' predictions, by name.
          additionalProperties:
            type: array
            items:
              anyOf:
              - type:
                - string
                - number
                - boolean
              - type: array
                items:
                  type: number
            description: A label, a number or probabilities for each row.
      required:
      - models
      additionalProperties: false
    Closing:
      type: object
      properties:
        id:
          type: string
          description: Quote this id, so that others can look the scores up.
          examples:
          - r-0d6e3b71a59c24f8
        holdout:
          type: string
          description: The holdout's name.
          examples:
          - churn
        model:
          type:
          - string
          - 'null'
          description: The model's name.
          examples:
          - v42
        baseline_model:
          type:
          - string
          - 'null'
          description: The baseline's name.
          examples:
          - v41
        baseline:
          type:
          - string
          - 'null'
          description: The SHA-256 of the baseline's predictions.
          examples:
          - 5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e
        confidence:
          type: number
          description: The chance that all the answers of this edition of the holdout
            are true.
          examples:
          - 0.95
        cost_bits:
          type: number
          description: What it took from the budget.
          examples:
          - 12.4
        vault_cost_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits`, which widens later intervals.
          examples:
          - 2.3
        vault_full_bits:
          type:
          - number
          - 'null'
          description: How much it adds to `vault_bits` once a refresh has changed
            the vault.
          examples:
          - 2.9
        edition:
          type: integer
          description: The holdout's edition that answered.
          examples:
          - 1
        period:
          type:
          - array
          - 'null'
          description: The first and the last time that the holdout's rows cover.
          items:
            type: string
        notices:
          type: array
          description: Warnings that belong with this answer.
          items:
            type: string
        repeated:
          type:
          - boolean
          - 'null'
          description: True if it was asked before, and so is free.
          examples:
          - true
        issued:
          type: string
          format: date-time
          description: When the answer was first given.
          examples:
          - '2027-01-04T09:30:00.000Z'
        questions:
          type: integer
          description: How many new intervals it gave. They all hold together.
          examples:
          - 7
        certificates:
          type: array
          items:
            $ref: '#/components/schemas/Question'
        all_rows:
          type: boolean
          description: Whether the search rows were scored too.
          examples:
          - false
        before:
          type:
          - number
          - 'null'
          description: The earlier budget, if it had to be raised to pay for the closing.
          examples:
          - 1.0
        after:
          type:
          - number
          - 'null'
          description: What the budget was then raised to.
          examples:
          - 1.0
      required:
      - all_rows
      - certificates
      - confidence
      - cost_bits
      - edition
      - holdout
      - id
      - issued
      - questions
      additionalProperties: false
  responses:
    malformed_request:
      description: The body cannot be parsed.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:malformed_request
            title: Malformed request
            status: 400
            code: malformed_request
            detail: The body cannot be parsed.
    unauthorized:
      description: The token is missing, unknown, expired or revoked.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:unauthorized
            title: Unauthorized
            status: 401
            code: unauthorized
            detail: The token is missing, unknown, expired or revoked.
    budget_exhausted:
      description: Too little budget is left. A batch has its paid `answers` here.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:budget_exhausted
            title: Budget exhausted
            status: 402
            code: budget_exhausted
            detail: Too little budget is left. A batch has its paid `answers` here.
    forbidden:
      description: The token has another role, or is for another holdout.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:forbidden
            title: Forbidden
            status: 403
            code: forbidden
            detail: The token has another role, or is for another holdout.
    not_found:
      description: Something that the path names does not exist.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:not_found
            title: Not found
            status: 404
            code: not_found
            detail: Something that the path names does not exist.
    conflict:
      description: A name or an Idempotency-Key is taken, or the state does not allow
        this.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:conflict
            title: Conflict
            status: 409
            code: conflict
            detail: A name or an Idempotency-Key is taken, or the state does not allow
              this.
    holdout_retired:
      description: The holdout is retired, and its labels are erased.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:holdout_retired
            title: Holdout retired
            status: 410
            code: holdout_retired
            detail: The holdout is retired, and its labels are erased.
    limit_exceeded:
      description: The request is past a limit, which `detail` names.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:limit_exceeded
            title: Limit exceeded
            status: 413
            code: limit_exceeded
            detail: The request is past a limit, which `detail` names.
    invalid_request:
      description: The input is wrong, and `detail` says how. Nothing was charged.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:invalid_request
            title: Invalid request
            status: 422
            code: invalid_request
            detail: The input is wrong, and `detail` says how. Nothing was charged.
    rate_limited:
      description: The token sends too fast. Wait for `Retry-After` seconds.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:rate_limited
            title: Rate limited
            status: 429
            code: rate_limited
            detail: The token sends too fast. Wait for `Retry-After` seconds.
    unavailable:
      description: Not available now. Retry under the same Idempotency-Key.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
          example:
            type: urn:holdoutguard:problem:unavailable
            title: Unavailable
            status: 503
            code: unavailable
            detail: Not available now. Retry under the same Idempotency-Key.
  securitySchemes:
    token:
      type: http
      scheme: bearer
