BEGIN TRANSACTION;
CREATE TABLE channels (name TEXT PRIMARY KEY, settings TEXT NOT NULL);
INSERT INTO "channels" VALUES('Čas','{"name":"Čas","url":"udp://127.0.0.1:5000","program":3,"enabled":true}');
CREATE TABLE events (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, filter TEXT NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, score REAL NOT NULL, open INTEGER NOT NULL,
        clip_start_s REAL, clip_end_s REAL, coverage REAL, whole INTEGER,
        title TEXT, recording_id INTEGER
    );
INSERT INTO "events" VALUES(1,'News','advert',1772323800.0,1772323810.0,0.9,0,0.0,10.0,1.0,1,'Evening',1);
INSERT INTO "events" VALUES(2,'Čas','logo',1772325600.0,1772325610.0,0.9,0,NULL,NULL,NULL,NULL,'Evening',NULL);
INSERT INTO "events" VALUES(3,'News','advert',1772413260.0,1772413270.0,0.9,0,0.0,10.0,0.5,0,'Evening',2);
CREATE TABLE filter_spans (filter TEXT NOT NULL, start REAL NOT NULL, end REAL, cause TEXT);
INSERT INTO "filter_spans" VALUES('advert',1772323200.0,NULL,NULL);
INSERT INTO "filter_spans" VALUES('broken',1772323200.0,1772412660.0,'example unusable');
INSERT INTO "filter_spans" VALUES('logo',1772323200.0,1772412660.0,NULL);
CREATE TABLE filters (name TEXT PRIMARY KEY, settings TEXT NOT NULL);
INSERT INTO "filters" VALUES('advert','{"match":"copy","sensitivity":"normal","descriptor":"layout","channels":["News"],"before_s":5.0,"after_s":1800.0,"record":true,"enabled":true,"name":"advert","clip":"examples/a1.mp4"}');
INSERT INTO "filters" VALUES('logo','{"match":"copy","sensitivity":"normal","descriptor":"layout","before_s":5.0,"after_s":5.0,"record":false,"enabled":true,"name":"logo","image":"examples/b2.png"}');
CREATE TABLE folders (path TEXT PRIMARY KEY, mount_point TEXT NOT NULL);
INSERT INTO "folders" VALUES('/var/lib/stbfilter/recordings','/');
CREATE TABLE recordings (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, path TEXT NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, size_bytes INTEGER NOT NULL, open INTEGER NOT NULL,
        pinned INTEGER NOT NULL DEFAULT 0, deleted INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "recordings" VALUES(1,'News','/var/lib/stbfilter/recordings/News/2026-03-01_00-09-55_advert.ts',1772323795.0,1772323815.0,376,0,1,0);
INSERT INTO "recordings" VALUES(2,'News','/var/lib/stbfilter/recordings/News/2026-03-02_01-00-55_advert.ts',1772413255.0,1772413275.0,376,0,0,0);
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, open INTEGER NOT NULL
    );
INSERT INTO "runs" VALUES(1,1772323200.0,1772326260.0,0);
INSERT INTO "runs" VALUES(6,1772412660.0,1772415120.0,0);
CREATE TABLE spans (
        id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL, channel TEXT NOT NULL,
        start REAL NOT NULL, end REAL, cause TEXT
    );
INSERT INTO "spans" VALUES(2,1,'News',1772323200.0,1772326260.0,NULL);
INSERT INTO "spans" VALUES(3,1,'Čas',1772323200.0,1772324400.0,NULL);
INSERT INTO "spans" VALUES(4,1,'Čas',1772324400.0,1772325600.0,'no signal');
INSERT INTO "spans" VALUES(5,1,'Čas',1772325600.0,1772326260.0,NULL);
INSERT INTO "spans" VALUES(7,6,'News',1772412660.0,1772415120.0,NULL);
INSERT INTO "spans" VALUES(8,6,'Čas',1772412660.0,1772413860.0,NULL);
INSERT INTO "spans" VALUES(9,6,'Čas',1772413860.0,1772415060.0,'no signal');
INSERT INTO "spans" VALUES(10,6,'Čas',1772415060.0,1772415120.0,NULL);
CREATE INDEX events_by_time ON events (start, channel, filter, end, whole);
CREATE INDEX events_by_filter ON events (filter, start);
CREATE INDEX events_by_channel ON events (channel, start);
CREATE INDEX events_by_recording ON events (recording_id, start);
CREATE INDEX open_events ON events (id) WHERE open;
CREATE INDEX recordings_by_time ON recordings (deleted, start, size_bytes);
CREATE INDEX recordings_by_channel ON recordings (deleted, channel, start);
CREATE INDEX recordings_by_pin ON recordings (deleted, pinned, start);
CREATE INDEX spans_by_end ON spans (end);
CREATE INDEX spans_by_channel ON spans (channel, end);
CREATE INDEX filter_spans_by_filter ON filter_spans (filter, start, end);
COMMIT;
PRAGMA user_version = 1;
