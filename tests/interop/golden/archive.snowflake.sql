CREATE SCHEMA IF NOT EXISTS "core";

CREATE TABLE IF NOT EXISTS "core"."sales" (
    "sold_at" TIMESTAMP_TZ(6) NOT NULL,
    "store_id" BIGINT,
    "order_id" VARCHAR NOT NULL,
    "amount" NUMBER(10, 2),
    "note" VARCHAR,
    PRIMARY KEY ("order_id", "sold_at")
)
CLUSTER BY (DATE_TRUNC(month, TO_DATE(CONVERT_TIMEZONE('Europe/Berlin', "sold_at"))));

-- Needs the Enterprise edition.
ALTER TABLE "core"."sales" ADD SEARCH OPTIMIZATION ON EQUALITY("order_id", "store_id");

CREATE TABLE IF NOT EXISTS "core"."sales_archive" (
    "sold_at" TIMESTAMP_TZ(6) NOT NULL,
    "store_id" BIGINT,
    "order_id" VARCHAR NOT NULL,
    "amount" NUMBER(10, 2),
    "note" VARCHAR
);

-- Keeps 3 months before the current one (Europe/Berlin), and archives what is older.
CREATE OR REPLACE PROCEDURE "core"."core_sales_partition_retain"(as_of TIMESTAMP_TZ DEFAULT NULL)
RETURNS INTEGER
LANGUAGE SQL
AS $$
DECLARE
    today DATE DEFAULT TO_DATE(CONVERT_TIMEZONE('Europe/Berlin', COALESCE(as_of, CURRENT_TIMESTAMP())));
    boundary DATE DEFAULT DATEADD(month, -3, DATE_TRUNC(month, today));
    copied INTEGER DEFAULT 0;
    raced EXCEPTION (-20001, 'Expired rows changed while they were archived; run this again.');
BEGIN
    BEGIN TRANSACTION;
    INSERT INTO "core"."sales_archive" SELECT * FROM "core"."sales" WHERE TO_DATE(CONVERT_TIMEZONE('Europe/Berlin', "sold_at")) < :boundary;
    copied := SQLROWCOUNT;
    DELETE FROM "core"."sales" WHERE TO_DATE(CONVERT_TIMEZONE('Europe/Berlin', "sold_at")) < :boundary;
    -- Each statement sees what others committed before it.
    IF (SQLROWCOUNT IS DISTINCT FROM copied) THEN
        RAISE raced;
    END IF;
    COMMIT;
    RETURN copied;
EXCEPTION
    WHEN OTHER THEN
        ROLLBACK;
        RAISE;
END;
$$;

-- To schedule the upkeep as a serverless task:
-- CREATE TASK IF NOT EXISTS "core"."core_sales_partition_upkeep"
--     SCHEDULE = 'USING CRON 15 4 * * * Europe/Berlin'
--     AS CALL "core"."core_sales_partition_retain"();
-- ALTER TASK "core"."core_sales_partition_upkeep" RESUME;
