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
INSERT INTO "eval_results" VALUES(4,0,'b724adcb82065c80','3a129395','ok',1.0,0.04,'[{"exact_match":1.0}]','{}','"cat"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":0}','[{"output":"cat","duration_ms":0.04,"scores":{"exact_match":1.0}}]');
INSERT INTO "eval_results" VALUES(4,1,'0c442dcaa8613a4b','991f73e5','ok',1.0,0.02,'[{"exact_match":1.0}]','{}','"dog"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":1}','[{"output":"dog","duration_ms":0.02,"scores":{"exact_match":1.0}}]');
INSERT INTO "eval_results" VALUES(4,2,'ef3ed5cddfcdf1d5','3a129395','ok',1.0,0.01,'[{"exact_match":1.0}]','{}','"cat"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":2}','[{"output":"cat","duration_ms":0.01,"scores":{"exact_match":1.0}}]');
INSERT INTO "eval_results" VALUES(5,0,'b724adcb82065c80','3a129395','ok',0.0,0.04,'[{"exact_match":0.0}]','{}','"cat"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":0}','[{"output":"dog","duration_ms":0.04,"scores":{"exact_match":0.0}}]');
INSERT INTO "eval_results" VALUES(5,1,'0c442dcaa8613a4b','991f73e5','ok',1.0,0.02,'[{"exact_match":1.0}]','{}','"dog"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":1}','[{"output":"dog","duration_ms":0.02,"scores":{"exact_match":1.0}}]');
INSERT INTO "eval_results" VALUES(5,2,'ef3ed5cddfcdf1d5','3a129395','ok',1.0,0.01,'[{"exact_match":1.0}]','{}','"cat"','{"image":{"$type":"media","digest":"4729e459d46c6a48fa5ca9198158c469","mime":"image/png","size":67},"n":2}','[{"output":"cat","duration_ms":0.01,"scores":{"exact_match":1.0}}]');
CREATE TABLE evals (
        eval_id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (run_id),
        name TEXT NOT NULL,
        score REAL,
        definition TEXT NOT NULL,
        totals TEXT NOT NULL,
        UNIQUE (run_id, name)
    );
INSERT INTO "evals" VALUES(4,'2b88c2aad841','look',1.0,'{"name":"look","task_fingerprint":"2:06b06a3cba29291b","scorers":[{"name":"exact_match","fingerprint":"2:06462f37b5b0b4c5","threshold":null,"description":"The output equals the expected value."}],"trials":1,"min_score":null,"place":"app.eval.py:12","tags":[],"params":{},"max_errors":0.0,"max_cost":null,"max_p95_ms":null,"file":"app.eval.py","metrics":[{"name":"macro_f1","fingerprint":"2:25b1f18518f3129c","formula":{"kind":"f1","average":"macro","classes":[]}}]}','{"score":1.0,"total_tests":3,"failed":0,"errors":0,"errored_trials":0,"flaky":0,"stats":{"exact_match":{"mean":1.0,"scored":3,"errors":0,"flaky":0,"stderr":0.0,"interval":[0.4385029682449545,1.0],"pass_at_k":{"1":1.0},"pass_all_k":{"1":1.0}}},"error_groups":[],"latency_ms":{"p50":0.02,"p95":0.04},"task_spend":null,"judge_spend":null,"models":{},"cached_in_vain":[],"cache_hits":0,"retries":0,"reused":0,"dataset_fingerprint":"000107bf3999","metrics":{"macro_f1":{"value":1.0,"interval":[0.42624469552602795,1.0]}},"simulator_spend":null}');
INSERT INTO "evals" VALUES(5,'a2ceff16dee5','look',6.66666666666666629659e-01,'{"name":"look","task_fingerprint":"2:06b06a3cba29291b","scorers":[{"name":"exact_match","fingerprint":"2:06462f37b5b0b4c5","threshold":null,"description":"The output equals the expected value."}],"trials":1,"min_score":null,"place":"app.eval.py:12","tags":[],"params":{},"max_errors":0.0,"max_cost":null,"max_p95_ms":null,"file":"app.eval.py","metrics":[{"name":"macro_f1","fingerprint":"2:25b1f18518f3129c","formula":{"kind":"f1","average":"macro","classes":[]}}]}','{"score":0.6666666666666666,"total_tests":3,"failed":0,"errors":0,"errored_trials":0,"flaky":0,"stats":{"exact_match":{"mean":0.6666666666666666,"scored":3,"errors":0,"flaky":0,"stderr":0.3333333333333333,"interval":[0.2076596008020477,0.9385080552796037],"pass_at_k":{"1":0.6666666666666666},"pass_all_k":{"1":0.6666666666666666}}},"error_groups":[],"latency_ms":{"p50":0.02,"p95":0.04},"task_spend":null,"judge_spend":null,"models":{},"cached_in_vain":[],"cache_hits":0,"retries":0,"reused":0,"dataset_fingerprint":"000107bf3999","metrics":{"macro_f1":{"value":0.6666666666666666,"interval":[0.1727336876993244,0.9503895282784433]}},"simulator_spend":null}');
CREATE TABLE media (
        digest TEXT NOT NULL UNIQUE,
        content BLOB NOT NULL
    );
INSERT INTO "media" VALUES('4729e459d46c6a48fa5ca9198158c469',X'89504E470D0A1A0A0000000D49484452000000010000000108000000003A7E9B550000000A49444154789C636000000002000148AFA4710000000049454E44AE426082');
CREATE TABLE media_uses (
        digest TEXT NOT NULL,
        run_id TEXT NOT NULL REFERENCES runs (run_id),
        PRIMARY KEY (digest, run_id)
    ) WITHOUT ROWID
    ;
INSERT INTO "media_uses" VALUES('4729e459d46c6a48fa5ca9198158c469','2b88c2aad841');
INSERT INTO "media_uses" VALUES('4729e459d46c6a48fa5ca9198158c469','a2ceff16dee5');
CREATE TABLE rechecks (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        position INTEGER NOT NULL,
        number INTEGER NOT NULL,
        trial TEXT NOT NULL,
        UNIQUE (eval_id, position, number)
    );
INSERT INTO "rechecks" VALUES(5,0,1,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":1}');
INSERT INTO "rechecks" VALUES(5,0,2,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":2}');
INSERT INTO "rechecks" VALUES(5,0,3,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":3}');
INSERT INTO "rechecks" VALUES(5,0,4,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":4}');
INSERT INTO "rechecks" VALUES(5,0,5,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":5}');
INSERT INTO "rechecks" VALUES(5,0,6,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":6}');
INSERT INTO "rechecks" VALUES(5,0,7,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":7}');
INSERT INTO "rechecks" VALUES(5,0,8,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":8}');
INSERT INTO "rechecks" VALUES(5,0,9,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":9}');
INSERT INTO "rechecks" VALUES(5,0,10,'{"output":"dog","duration_ms":0.0,"scores":{"exact_match":0.0},"number":10}');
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
INSERT INTO "runs" VALUES(5,'2b88c2aad841','complete','v2',1.0,'2027-01-04T21:41:35.371Z',NULL,'{"run_id":"2b88c2aad841","status":"complete","ok":true,"note":null,"score":1.0,"started_at":"2027-01-04T21:41:35.371Z","finished_at":"2027-01-04T21:41:35.417Z","duration_ms":46,"partial":null,"git":null,"origin":null,"against":null,"against_file":null,"watched_since":null,"planned_rows":null,"rechecked":{},"rechecks_both_sides":false,"is_auxiliary":false,"selection":{},"task_files":{"look":{}},"metric_tests":{},"import_files":{},"variables":{"BROKEN":"02cc5d05"},"budget":null,"load_errors":[],"evals":[]}');
INSERT INTO "runs" VALUES(9,'a2ceff16dee5','complete','gated',6.66666666666666629659e-01,'2027-01-04T21:41:36.143Z',NULL,'{"run_id":"a2ceff16dee5","status":"complete","ok":true,"note":null,"score":0.6666666666666666,"started_at":"2027-01-04T21:41:36.143Z","finished_at":"2027-01-04T21:41:36.206Z","duration_ms":63,"partial":null,"git":null,"origin":null,"against":"2b88c2aad841","against_file":null,"watched_since":null,"planned_rows":null,"rechecked":{"look":"fb655afa5f4fe389"},"rechecks_both_sides":false,"is_auxiliary":false,"selection":{},"task_files":{"look":{}},"metric_tests":{"look":{"baseline_digest":"247c028fd10f29e4","tests":{"macro_f1":{"before":1.0,"after":0.6666666666666666,"stderr":0.32315050512365107,"p_value":0.38317757009345793,"rechecked_p_value":0.7663551401869159,"standing":"confirmed"}}}},"import_files":{},"variables":{"BROKEN":"b6ecc8b2"},"budget":null,"load_errors":[],"evals":[]}');
CREATE TABLE unscored_trials (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        row_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        result TEXT NOT NULL,
        UNIQUE (eval_id, row_id, number)
    );
CREATE INDEX runs_by_note ON runs (note, seq) WHERE note IS NOT NULL;
CREATE INDEX evals_by_name ON evals (name, eval_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',13);
INSERT INTO "sqlite_sequence" VALUES('evals',5);
COMMIT;
