PRAGMA journal_mode = wal;
PRAGMA application_id = 1163281475;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE eval_results (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        position INTEGER NOT NULL,
        row_id TEXT NOT NULL,
        digest TEXT NOT NULL,
        status TEXT NOT NULL,
        score REAL,
        duration_ms REAL NOT NULL,
        scores TEXT NOT NULL,
        metadata TEXT NOT NULL,
        expected TEXT,
        input TEXT NOT NULL,
        trials TEXT NOT NULL,
        UNIQUE (eval_id, position, row_id)
    );
INSERT INTO "eval_results" VALUES(1,0,'école','7beef133848ef768f6c56a3c','ok',1.0,2.7,'[{"right":1.0},{"right":1.0}]','{"topic":"école"}','"ÉCOLE"','"école"','[{"output":{"$class":"Answer","text":"ÉCOLE","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":1.6,"scores":{"right":1.0},"scorer_metadata":{"right":{"length":5}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}},{"output":{"$class":"Answer","text":"ÉCOLE","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":3.79,"scores":{"right":1.0},"number":1,"scorer_metadata":{"right":{"length":5}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}]');
INSERT INTO "eval_results" VALUES(1,1,'flaky','b72c326333cf851706d1518c','ok',0.5,0.72,'[{"right":1.0},{"right":0.0}]','{"topic":"flaky"}','"FLAKY"','"flaky"','[{"output":{"$class":"Answer","text":"FLAKY","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":1.39,"scores":{"right":1.0},"scorer_metadata":{"right":{"length":5}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}},{"output":{"$class":"Answer","text":"flaky","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":0.06,"scores":{"right":0.0},"number":1,"scorer_metadata":{"right":{"length":5}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}]');
INSERT INTO "eval_results" VALUES(1,2,'crash','9b3cf7ff2733d7f5eedcb935','error',0.0,0.3,'[{"right":0.0},{"right":0.0}]','{"topic":"crash"}','"CRASH"','"crash"','[{"output":null,"duration_ms":0.05,"scores":{"right":0.0},"error":{"type":"KeyError","message":"''crash''","place":"shop.eval.py:27","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 27, in shout\n    raise KeyError(text)\nKeyError: ''crash''\n"},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}},{"output":null,"duration_ms":0.55,"scores":{"right":0.0},"number":1,"error":{"type":"KeyError","message":"''crash''","place":"shop.eval.py:27","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 27, in shout\n    raise KeyError(text)\nKeyError: ''crash''\n"},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}]');
INSERT INTO "eval_results" VALUES(1,3,'chat','3486b1881595ab97070e3862','ok',NULL,0.71,'[{},{}]','{"topic":"chat"}','"CHAT"','"chat"','[{"output":{"$class":"Answer","text":"CHAT","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":1.27,"scores":{},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}},{"output":{"$class":"Answer","text":"CHAT","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":0.14,"scores":{},"number":1,"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}]');
INSERT INTO "eval_results" VALUES(1,4,'odd','0704aff2bc034c4b7298fca1','error',NULL,0.55,'[{"right":null},{"right":null}]','{"topic":"odd"}','"ODD"','"odd"','[{"output":{"$class":"Answer","text":"ODD","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":0.44,"scores":{"right":null},"scorer_errors":{"right":{"type":"ValueError","message":"cannot judge","place":"shop.eval.py:16","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 16, in right\n    raise ValueError(\"cannot judge\")\nValueError: cannot judge\n"}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}},{"output":{"$class":"Answer","text":"ODD","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":0.66,"scores":{"right":null},"number":1,"scorer_errors":{"right":{"type":"ValueError","message":"cannot judge","place":"shop.eval.py:16","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 16, in right\n    raise ValueError(\"cannot judge\")\nValueError: cannot judge\n"}},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}]');
CREATE TABLE evals (
        eval_id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (run_id),
        name TEXT NOT NULL,
        score REAL,
        definition TEXT NOT NULL,
        totals TEXT NOT NULL,
        UNIQUE (run_id, name)
    );
INSERT INTO "evals" VALUES(1,'d06288d57c6b','shout',0.5,'{"name":"shout","task_fingerprint":"fe67efeb5423ccde","scorers":[{"name":"right","fingerprint":"84b87180002c6a0b","threshold":0.5,"description":"The text is the expected one."}],"trials":2,"min_score":0.1,"place":"shop.eval.py:21","tags":["shop"],"params":{}}','{"score":0.5,"total_tests":5,"failed":0,"errors":2,"flaky":1,"stats":{"right":{"mean":0.5,"scored":3,"errors":1,"flaky":1,"stderr":0.28867513459481287,"interval":[0.14373761993767664,0.8562623800623234],"pass_at_k":{"1":0.5,"2":0.6666666666666666},"pass_all_k":{"1":0.5,"2":0.3333333333333333}}},"error_groups":[{"scorer":null,"count":2,"row_id":"crash","example":{"type":"KeyError","message":"''crash''","place":"shop.eval.py:27","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 27, in shout\n    raise KeyError(text)\nKeyError: ''crash''\n"}},{"scorer":"right","count":2,"row_id":"odd","example":{"type":"ValueError","message":"cannot judge","place":"shop.eval.py:16","traceback":"Traceback (most recent call last):\n  File \"shop.eval.py\", line 16, in right\n    raise ValueError(\"cannot judge\")\nValueError: cannot judge\n"}}],"latency_ms":{"p50":0.55,"p95":3.79},"task_spend":{"calls":10,"input_tokens":100,"output_tokens":20,"cached_tokens":0,"cost":2.5,"uncounted_calls":0},"judge_spend":null,"cache_hits":0,"retries":0,"reused":0,"dataset_fingerprint":"000253950c61"}');
INSERT INTO "evals" VALUES(3,'e759d5ef6516','shout',NULL,'{"name":"shout","task_fingerprint":"fe67efeb5423ccde","scorers":[{"name":"right","fingerprint":"84b87180002c6a0b","threshold":0.5,"description":"The text is the expected one."}],"trials":2,"min_score":0.1,"place":"shop.eval.py:21","tags":["shop"],"params":{}}','{"score":null,"total_tests":0,"failed":0,"errors":0,"flaky":0,"stats":{"right":{"mean":null,"scored":0,"errors":0,"flaky":0,"stderr":null,"interval":null,"pass_at_k":{},"pass_all_k":{}}},"error_groups":[],"latency_ms":null,"task_spend":null,"judge_spend":null,"cache_hits":0,"retries":0,"reused":0,"dataset_fingerprint":"000000000000"}');
CREATE TABLE rechecks (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        position INTEGER NOT NULL,
        number INTEGER NOT NULL,
        trial TEXT NOT NULL,
        UNIQUE (eval_id, position, number)
    );
CREATE TABLE runs (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL UNIQUE,
        status TEXT NOT NULL,
        note TEXT,
        score REAL,
        started_at TEXT NOT NULL,
        partial TEXT,
        details TEXT NOT NULL
    );
INSERT INTO "runs" VALUES(1,'d06288d57c6b','complete','v1',0.5,'2027-01-04T10:03:19.497Z',NULL,'{"run_id":"d06288d57c6b","status":"complete","ok":false,"note":null,"score":0.5,"started_at":"2027-01-04T10:03:19.497Z","finished_at":"2027-01-04T10:03:19.511Z","duration_ms":13,"partial":null,"git":null,"origin":null,"selection":{},"task_files":{"shout":{"prompt.txt":"4411ea72bf8a4e36"}},"load_errors":[],"evals":[]}');
INSERT INTO "runs" VALUES(3,'e759d5ef6516','running',NULL,NULL,'2027-01-04T10:03:19.592Z','--limit 1','{"run_id":"e759d5ef6516","status":"running","ok":false,"note":null,"score":null,"started_at":"2027-01-04T10:03:19.592Z","finished_at":null,"duration_ms":null,"partial":"--limit 1","git":null,"origin":null,"selection":{"limit":1},"task_files":{"shout":{"prompt.txt":"4411ea72bf8a4e36"}},"load_errors":[],"evals":[]}');
CREATE TABLE unscored_trials (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        row_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        result TEXT NOT NULL,
        UNIQUE (eval_id, row_id, number)
    );
INSERT INTO "unscored_trials" VALUES(3,'école',0,'{"position":0,"id":"école","digest":"7beef133848ef768f6c56a3c","input":"école","metadata":{"topic":"école"},"trials":[{"output":{"$class":"Answer","text":"ÉCOLE","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":1.74,"scores":{},"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}],"expected":"ÉCOLE"}');
INSERT INTO "unscored_trials" VALUES(3,'école',1,'{"position":0,"id":"école","digest":"7beef133848ef768f6c56a3c","input":"école","metadata":{"topic":"école"},"trials":[{"output":{"$class":"Answer","text":"ÉCOLE","day":{"$type":"datetime.date","value":"2026-01-02"}},"duration_ms":1.34,"scores":{},"number":1,"trace":{"logs":[{"step":{"$type":"tuple","value":[1,2]}}],"usage":[{"model":"writer","input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"cache_write_tokens":0,"tokens_known":true}],"judge_usage":[],"spans":[]},"task_spend":{"calls":1,"input_tokens":10,"output_tokens":2,"cached_tokens":0,"cost":0.25,"uncounted_calls":0}}],"expected":"ÉCOLE"}');
CREATE INDEX runs_by_note ON runs (note, seq) WHERE note IS NOT NULL;
CREATE INDEX evals_by_name ON evals (name, eval_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',4);
INSERT INTO "sqlite_sequence" VALUES('evals',3);
COMMIT;
