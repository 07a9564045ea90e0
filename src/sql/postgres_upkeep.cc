// The PL/pgSQL that slides the window.

#include <array>

#include "plan/plan_text.h"
#include "sql/common.h"
#include "sql/postgres.h"

namespace esker::sql::postgres {
namespace {

const DateSql& kDates = kStandardDates;

// The catalogue keeps bounds only as text, which follows DateStyle.
constexpr std::string_view kBoundsQuery = R"sql(
SELECT c.oid::regclass, {range}(bound[1]::{type}, bound[2]::{type})
FROM pg_inherits AS i
JOIN pg_class AS c ON c.oid = i.inhrelid,
    regexp_match(pg_get_expr(c.relpartbound, c.oid),
        'FROM [(](?:''(.+)''|MINVALUE)[)] TO [(](?:''(.+)''|MAXVALUE)[)]') AS bound
WHERE i.inhparent = {table_text}::regclass AND bound IS NOT NULL
)sql";

constexpr std::string_view kBoundsHead = R"sql(
CREATE OR REPLACE FUNCTION {bounds}()
RETURNS TABLE (child regclass, span {range})
LANGUAGE plpgsql STABLE SET DateStyle = ISO
)sql";

constexpr std::string_view kBoundsBody = R"sql(
BEGIN
    IF pg_get_partkeydef({table_text}::regclass)
            IS DISTINCT FROM format('RANGE (%I)', {time_text}) THEN
        RAISE EXCEPTION '% is not partitioned by range on %', {table_text}, {time_text};
    END IF;
    RETURN QUERY
        {bounds_query};
END
)sql";

constexpr std::string_view kProcedureHead = R"sql(
CREATE OR REPLACE PROCEDURE {procedure}(
    as_of timestamptz DEFAULT NULL,
    batch integer DEFAULT 400
)
LANGUAGE plpgsql
)sql";

constexpr std::string_view kDeclarations = R"sql(
parent constant regclass := {table_text};
field constant text := {time_text};
today constant date := (coalesce(as_of, now()) AT TIME ZONE {zone})::date;
strays constant regclass :=
    (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = parent);
stored constant text := (
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
    WHERE attrelid = parent AND attnum > 0 AND NOT attisdropped AND attgenerated = '');
done integer;
)sql";

constexpr std::string_view kBeginBatch = R"sql(
PERFORM set_config('DateStyle', 'ISO', true);
PERFORM set_config('lock_timeout', '5s', true) WHERE current_setting('lock_timeout') = '0';
PERFORM pg_advisory_xact_lock({lock});
done := 0;
)sql";

constexpr std::string_view kEndBatch = R"sql(
-- One transaction can hold only so many locks.
EXIT WHEN batch IS NULL OR done = 0 OR done < batch;
COMMIT;
)sql";

constexpr std::string_view kRefuseCascade = R"sql(
GET DIAGNOSTICS moved = ROW_COUNT;
IF moved > 0 AND EXISTS (SELECT FROM pg_constraint
        WHERE confrelid IN (parent, strays) AND confdeltype IN ('c', 'd', 'n')) THEN
    RAISE EXCEPTION 'moving rows out of % would set off a foreign key''s ON DELETE', strays;
END IF;
)sql";

constexpr std::string_view kExtendBody = R"sql(
DECLARE
    {declarations}
    first_day date;
    horizon constant date := {horizon};
    gap record;
    stem text;
    fresh text;
    moved bigint;
BEGIN
    LOOP
        {begin_batch}
        -- After missed runs, go on from the last partition that has ended.
        SELECT {first_day}
        INTO first_day
        FROM (SELECT max({end_day}) AS day FROM {bounds}()
            WHERE upper(span) <= {today_start} AND isfinite(upper(span))) AS ended;

        FOR gap IN
            SELECT day, lower(missing) AS low, upper(missing) AS high
            FROM (SELECT generate_series(first_day::timestamp, (horizon - 1)::timestamp, {step})::date) AS granule (day),
                unnest(multirange({range}({low}, {high}))
                    - (SELECT coalesce(range_agg(span), '{}') FROM {bounds}())) AS missing
            ORDER BY low
            LIMIT batch
        LOOP
            stem := {stem} || to_char(gap.day::timestamp, {label});
            fresh := format('%I.%I', {schema_text}, stem);
            FOR attempt IN 2..999 LOOP
                EXIT WHEN to_regclass(fresh) IS NULL;
                fresh := format('%I.%I', {schema_text}, stem || '_' || attempt);
            END LOOP;
            -- Unlike PARTITION OF, ATTACH lets others go on reading and writing the parent.
            EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS '
                || 'INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)', fresh, parent);
            IF strays IS NOT NULL THEN
                EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', parent);
                EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', strays);
                EXECUTE format('WITH moved AS (DELETE FROM %1$s WHERE %2$I >= $1 AND %2$I < $2 RETURNING *) '
                    || 'INSERT INTO %3$s (%4$s) SELECT %4$s FROM moved', strays, field, fresh, stored)
                    USING gap.low, gap.high;
                {refuse_cascade}
            END IF;
            EXECUTE format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
                parent, fresh, gap.low, gap.high);
            done := done + 1;
        END LOOP;
        {end_batch}
    END LOOP;
END
)sql";

constexpr std::string_view kRetainBody = R"sql(
DECLARE
    {declarations}
    cutoff constant date := {cutoff};
    boundary constant {type} := {boundary};
    expired regclass;
    {archive_declarations}
BEGIN
    LOOP
        {begin_batch}
        FOR expired IN
            SELECT child FROM {bounds}()
            WHERE upper(span) <= {cutoff_start}
            ORDER BY span
            LIMIT batch
        LOOP
            {remove}
            done := done + 1;
        END LOOP;
        {end_batch}
    END LOOP;
    IF strays IS NOT NULL THEN
        {remove_strays}
    END IF;
END
)sql";

constexpr std::string_view kArchivePartition = R"sql(
SELECT pg_get_expr(relpartbound, oid) INTO bounds FROM pg_class WHERE oid = expired;
EXECUTE format('ALTER TABLE %s DETACH PARTITION %s', parent, expired);
BEGIN
    EXECUTE format('ALTER TABLE %s ATTACH PARTITION %s %s', archive, expired, bounds);
EXCEPTION WHEN invalid_object_definition OR check_violation OR wrong_object_type THEN
    -- The archive already has a partition or rows in this range, so copy. An older snapshot
    -- would miss rows.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE;
    END IF;
    EXECUTE format('INSERT INTO %1$s (%2$s) SELECT %2$s FROM %3$s', archive, stored, expired);
    EXECUTE format('DROP TABLE %s', expired);
END;
)sql";

// Detaching first refuses a partition that a foreign key still refers to.
constexpr std::string_view kDropPartition = R"sql(
EXECUTE format('ALTER TABLE %s DETACH PARTITION %s', parent, expired);
EXECUTE format('DROP TABLE %s', expired);
)sql";

constexpr std::string_view kArchiveStrays = R"sql(
EXECUTE format('WITH moved AS (DELETE FROM %1$s WHERE %2$I < $1 RETURNING *) '
    || 'INSERT INTO %3$s (%4$s) SELECT %4$s FROM moved', strays, field, archive, stored)
    USING boundary;
{refuse_cascade}
)sql";

constexpr std::string_view kDropStrays =
    "EXECUTE format('DELETE FROM %s WHERE %I < $1', strays, field) USING boundary;";

std::string NowLiteral(const TableModel& table) {
  return table.time.fixed ? std::format("'{}+00'", InstantText(table.time.now_ms)) : "";
}

Values CommonValues(const TableModel& table) {
  const TimeKey& key = *table.key;
  const size_t kind =
      static_cast<size_t>(key.column.type.kind) - static_cast<size_t>(PlanTypeKind::kDate);
  Values values = {{"table_text", Literal(table.Table())},
                   {"schema_text", Literal(table.name.schema)},
                   {"time_text", Literal(key.column.name)},
                   {"zone", Literal(key.zone.name())},
                   {"type", FormatPlanType(key.column.type)},
                   {"range", std::array{"daterange", "tsrange", "tstzrange"}.at(kind)},
                   {"bounds", table.Qualified(table.Procedure("bounds"))},
                   {"lock", std::to_string(LockKey(table.name))},
                   {"end_batch", Fill(kEndBatch, {})},
                   {"refuse_cascade", Fill(kRefuseCascade, {})}};
  values["bounds_query"] = Fill(kBoundsQuery, values);
  values["declarations"] = Fill(kDeclarations, values);
  values["begin_batch"] = Fill(kBeginBatch, values);
  return values;
}

std::string Horizon(const TimeKey& key) {
  std::string ahead =
      kDates.Add(kDates.Start("today", key.grain), key.grain, LookAhead(key.plan) + 1);
  const int64_t forecast = key.plan.window.value_or(WindowPlan{}).forecast_days.value_or(0);
  if (forecast == 0) return ahead;
  return std::format("greatest(\n    {},\n    {})", ahead,
                     kDates.Add(kDates.Start(kDates.Add("today", Grain::kDay, forecast), key.grain),
                                key.grain, 1));
}

std::string FirstDay(const TimeKey& key) {
  const int64_t history = key.plan.window.value_or(WindowPlan{}).history_days.value_or(0);
  std::string day = std::format("least(ended.day, {})", kDates.Add("today", Grain::kDay, -history));
  if (key.retains()) day = std::format("greatest({}, {})", day, kDates.Cutoff(key, "today"));
  return kDates.Start(day, key.grain);
}

std::string ExtendBody(const TableModel& table, const Values& values) {
  constexpr std::array kSteps = {"1 day", "7 days", "1 month", "3 months", "1 year"};
  constexpr std::array kLabels = {"YYYYMMDD", "IYYY\"w\"IW", "YYYYMM", "YYYY\"q\"Q", "YYYY"};
  // Leaves room for the longest label and a number that tells namesakes apart.
  constexpr NameLimit kStemLimit = {63 - 8 - 4};
  const TimeKey& key = *table.key;
  const auto grain = static_cast<size_t>(key.grain);
  return Fill(
      kExtendBody,
      With(values, {{"horizon", Horizon(key)},
                    {"first_day", FirstDay(key)},
                    {"end_day", Fill(key.is_instant() ? "(upper(span) AT TIME ZONE {zone})::date"
                                                      : "upper(span)::date",
                                     values)},
                    {"today_start", StandardDayStart(key, "today")},
                    {"step", SingleQuoted(kSteps.at(grain))},
                    {"low", StandardDayStart(key, "day")},
                    {"high", StandardDayStart(key, kDates.Add("day", key.grain, 1))},
                    {"stem", Literal(FitName(table.name.table, "_p", kStemLimit))},
                    {"label", SingleQuoted(kLabels.at(grain))}}));
}

std::string RetainBody(const TableModel& table, const Values& values) {
  const TimeKey& key = *table.key;
  const std::string archive = std::format(
      "archive constant regclass := {};\nbounds text;\nmoved bigint;", Literal(table.Archive()));
  return Fill(
      kRetainBody,
      With(values,
           {{"cutoff", kDates.Cutoff(key, "today")},
            {"cutoff_start", StandardDayStart(key, "cutoff")},
            {"boundary", StandardDayStart(key, kDates.Boundary(key, "cutoff"))},
            {"archive_declarations", key.archives() ? archive : ""},
            {"remove", Fill(key.archives() ? kArchivePartition : kDropPartition, values)},
            {"remove_strays", Fill(key.archives() ? kArchiveStrays : kDropStrays, values)}}));
}

Step Routine(const std::string& signature, const std::string& head, const std::string& body,
             std::string comment) {
  std::string tag = "$body$";
  while (body.contains(tag)) tag.insert(1, "_");
  const std::string source = "\n" + body + "\n";
  return {{std::format("{0}\nAS {1}{2}{1};", head, tag, source), std::move(comment)},
          std::format("(SELECT prosrc FROM pg_proc WHERE oid = to_regprocedure({})) = {}",
                      Literal(signature), Literal(source))};
}

/// Records how the table is partitioned, which its bounds alone do not tell.
Step RecordPlan(const TableModel& table) {
  StoragePlan plan{.partition = table.key->plan};
  plan.partition->retention.reset();
  plan.partition->no_retention = false;
  const std::string signature = Signature(table, "extend");
  const std::string stored = Literal(PlanToStored(plan));
  return {{std::format("COMMENT ON PROCEDURE {} IS\n    {};", signature, stored),
           "esker apply compares later plans with this."},
          std::format("obj_description(to_regprocedure({}), 'pg_proc') = {}", Literal(signature),
                      stored)};
}

}  // namespace

std::string Signature(const TableModel& table, std::string_view job) {
  return table.Qualified(table.Procedure(job)) + "(timestamptz, integer)";
}

std::string Call(const TableModel& table, std::string_view job, const std::string& more) {
  return std::format("CALL {}({});", table.Qualified(table.Procedure(job)),
                     JoinPresent({NowLiteral(table), more}, ", "));
}

std::string ExpiredQuery(const TableModel& table) {
  const TimeKey& key = *table.key;
  const std::string now = table.time.fixed ? "timestamptz " + NowLiteral(table) : "now()";
  const std::string today =
      std::format("({} AT TIME ZONE {})::date", now, Literal(key.zone.name()));
  return std::format(
      "SELECT child FROM ({}) AS bounds (child, span) WHERE upper(span) <= {} ORDER BY span",
      CommonValues(table).at("bounds_query"), StandardDayStart(key, kDates.Cutoff(key, today)));
}

std::vector<Step> UpkeepSteps(const TableModel& table) {
  const Values values = CommonValues(table);
  const auto procedure = [&](std::string_view job, const std::string& body,
                             const std::string& comment) {
    return Routine(
        Signature(table, job),
        Fill(kProcedureHead, {{"procedure", table.Qualified(table.Procedure(job))}}), body,
        comment +
            "\nIt commits after each `batch` partitions; pass NULL to stay in one transaction.");
  };
  std::vector<Step> steps = {
      Routine(values.at("bounds") + "()", Fill(kBoundsHead, values), Fill(kBoundsBody, values),
              "Lists the partitions by their real bounds, whoever made them."),
      procedure("extend", ExtendBody(table, values),
                "Creates the partitions that the window lacks, and moves their rows out of the "
                "default one."),
      RecordPlan(table)};
  if (table.key->retains()) {
    steps.push_back(procedure("retain", RetainBody(table, values), DescribeRetention(*table.key)));
  } else {
    const std::string signature = Signature(table, "retain");
    steps.push_back({{"DROP PROCEDURE " + signature + ";"},
                     std::format("to_regprocedure({}) IS NULL", Literal(signature)),
                     true});
  }
  return steps;
}

}  // namespace esker::sql::postgres
