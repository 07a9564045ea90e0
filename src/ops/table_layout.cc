#include "ops/table_layout.h"

#include <algorithm>

#include "base/text.h"
#include "plan/derived_column.h"
#include "plan/plan_text.h"

namespace esker {
namespace {

constexpr int kWaitingThreads = 4;

/// `plain` keeps files readable by engines whose Parquet reader knows no delta encoding.
constexpr std::string_view kEncodingsProperty = "esker.encodings";

bool HasName(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const auto& one) { return EqualsIgnoringCase(one, name); });
}

Result<const Field*> FindOrderable(const Schema& schema, const std::string& name,
                                   std::string_view role) {
  const Field* field = ESKER_TRY(At(role, FindColumn(schema, name, ErrorKind::kInvalidPlan)));
  if (IsOrderable(field->type.id)) return field;
  return Fail(ErrorKind::kInvalidPlan, "{}: '{}' is a {}, which has no order", role, name,
              TypeName(field->type));
}

/// The index that orders rows, or else a sort by the lookup columns and then by time.
Result<RowOrder> OrderOf(const StoragePlan& plan, const Schema& schema) {
  const IndexKind kind = plan.index ? plan.index->kind : IndexKind::kClusteredColumnstore;
  if (kind == IndexKind::kNone) return RowOrder();
  std::vector<SortColumn> columns;
  if (kind == IndexKind::kZOrder || kind == IndexKind::kClusterBy) {
    columns = plan.index->columns;
  } else {
    for (const auto& name : plan.lookup.value_or(std::vector<std::string>()))
      columns.push_back({name});
    if (const PartitionPlan* partition = TimePartition(plan))
      columns.push_back({*partition->field});
  }
  RowOrder order;
  for (const SortColumn& column : columns) {
    const int id = ESKER_TRY(FindOrderable(schema, column.name, "a sort column"))->id;
    if (!std::ranges::contains(order.fields, id, &SortField::source_id)) {
      order.fields.push_back({id, column.descending, column.nulls_first});
    }
  }
  order.z_order = kind == IndexKind::kZOrder && order.fields.size() > 1;
  return order;
}

/// The table's own sort order, as far as we can compute it, or its clustering columns.
RowOrder OwnOrder(const TableInfo& table) {
  RowOrder order;
  for (const SortField& field : table.shape.sort_order.fields) {
    const Field* source = FindField(table.shape.schema, field.source_id);
    if (source == nullptr || !IsOrderable(source->type.id) ||
        field.transform.kind >= TransformKind::kVoid) {
      break;
    }
    order.fields.push_back(field);
  }
  if (!order.fields.empty()) return order;
  for (const int id : table.write.clustering_field_ids) order.fields.push_back({id});
  order.z_order = order.fields.size() > 1;
  return order;
}

class Resolver {
 public:
  Resolver(Context& context, const Table& table, const LayoutRequest& request)
      : context_(context), table_(table), info_(table.info()), request_(request) {}

  Result<TableLayout> Resolve(const Schema* input) && {
    stored_ = ESKER_TRY(StoredPlan(info_));
    actual_time_ = ActualTimePartitioning(info_, stored_);
    ESKER_TRY(ResolvePlan());
    ESKER_TRY(ResolveSchema(input));
    ESKER_TRY(ResolveSpec());
    ESKER_TRY(ResolveOrder());
    ESKER_TRY(ResolveFiles());
    if (input != nullptr) ESKER_TRY(ResolveGeneratedColumns());
    if (!info_.exists || layout_.shape != info_.shape) {
      layout_.shape = ESKER_TRY(table_.ProposeLayout(std::move(layout_.shape)));
    }
    layout_.plan = given() || !info_.exists ? plan_ : stored_;
    return std::move(layout_);
  }

 private:
  [[nodiscard]] bool given() const {
    return request_.plan != StoragePlan() || !request_.sort.empty();
  }
  [[nodiscard]] bool gives_order() const { return request_.plan.index || !request_.sort.empty(); }
  [[nodiscard]] const Schema& schema() const { return layout_.shape.schema; }

  Result<void> ResolvePlan() {
    plan_ = Inherit(request_.plan, PlanInForce(info_, stored_));
    if (!request_.sort.empty()) {
      plan_.index = {IndexKind::kClusterBy, request_.sort};
      std::vector<std::string> sorted;
      sorted.reserve(request_.sort.size());
      for (const SortColumn& column : request_.sort) sorted.push_back(column.name);
      const PartitionPlan* partition = TimePartition(plan_);
      if (partition != nullptr && !HasName(sorted, *partition->field)) {
        plan_.index->columns.push_back({*partition->field});
      }
      if (!plan_.lookup) plan_.lookup.emplace();
      if (!HasName(*plan_.lookup, sorted[0]))
        plan_.lookup->insert(plan_.lookup->begin(), sorted[0]);
    }
    ESKER_TRY(ValidatePlan(plan_));
    std::vector<std::string> notes;
    ESKER_TRY(SelectGrain(plan_, notes));
    for (const std::string& note : notes) context_.Warn(note);
    const auto retains = [](const StoragePlan& plan) {
      return TimePartition(plan) != nullptr && plan.partition->retention;
    };
    if (given() && stored_ && retains(*stored_) && !retains(PlanInForce(info_, stored_)) &&
        !retains(plan_)) {
      context_.Warn(std::format("{} is no longer partitioned by '{}', so its retention ends",
                                info_.name, *stored_->partition->field));
    }
    return {};
  }

  /// `input` with the columns that an append computes, which it need not bring.
  [[nodiscard]] Schema WithComputedColumns(Schema input) const {
    for (const Field& field : info_.shape.schema.fields) {
      const bool computed = info_.generated_columns.contains(field.id) ||
                            (actual_time_ && actual_time_->column == field.name);
      if (computed && !FindColumn(input, field.name, ErrorKind::kInvalidPlan)) {
        input.fields.push_back(field);
      }
    }
    return input;
  }

  Result<void> ResolveSchema(const Schema* input) {
    Schema wanted = info_.shape.schema;
    if (input != nullptr) {
      wanted =
          ESKER_TRY(MergeSchemas(wanted, WithComputedColumns(*input), [&](auto& from, auto& to) {
            return !info_.exists || table_.MayPromote(from, to);
          }));
    }
    for (const PlanColumn& column : plan_.columns.value_or(std::vector<PlanColumn>())) {
      for (Field& field : wanted.fields) {
        if (!info_.exists && EqualsIgnoringCase(field.name, column.name)) {
          field.nullable = column.nullable.value_or(true);
        }
      }
    }
    layout_.time = request_.plan.partition || !info_.exists
                       ? ESKER_TRY(WantedTimePartitioning(plan_, info_, wanted, actual_time_))
                       : actual_time_;
    const auto& time = layout_.time;
    if (time && !time->column.empty() &&
        !FindColumn(wanted, time->column, ErrorKind::kInvalidPlan)) {
      wanted.fields.push_back({.name = time->column, .type = {TypeId::kDate}});
    }
    if (time && input != nullptr) {
      ESKER_TRY(At("the input lacks the time field",
                   FindColumn(*input, time->field, ErrorKind::kSchemaMismatch)));
    }
    layout_.shape.schema = info_.exists && wanted == info_.shape.schema
                               ? wanted
                               : ESKER_TRY(table_.ProposeSchema(wanted));
    if (time && !time->column.empty()) {
      ESKER_TRY(AddDerived(time->column, {time->field, *time->grain, time->timezone}));
    }
    return {};
  }

  Result<void> AddDerived(const std::string& column, const DerivedDate& from) {
    const Field* target = ESKER_TRY(FindColumn(schema(), column, ErrorKind::kInvalidPlan));
    const Field* source = ESKER_TRY(FindColumn(schema(), from.field, ErrorKind::kInvalidPlan));
    if (!std::ranges::contains(layout_.derived, target->id, &DerivedColumn::column_id)) {
      layout_.derived.push_back({target->id, source->id, from.grain, from.timezone});
    }
    return {};
  }

  Result<void> ResolveGeneratedColumns() {
    for (const auto& [id, expression] : info_.generated_columns) {
      const auto derived = RecogniseDerivedDate(expression);
      const Field& column = *FindField(schema(), id);
      const auto source =
          FindColumn(schema(), derived ? derived->field : "", ErrorKind::kUnsupported);
      if (!derived || !source || column.type.id != TypeId::kDate ||
          ((*source)->type.id != TypeId::kDate && !IsTimestamp((*source)->type.id))) {
        return Fail(
            ErrorKind::kUnsupported,
            "{} has the generated column '{}' (generatedColumns), and Esker cannot compute {}",
            info_.name, column.name, expression);
      }
      ESKER_TRY(AddDerived(column.name, *derived));
    }
    return {};
  }

  Result<void> ResolveSpec() {
    layout_.shape.spec = info_.shape.spec;
    if (info_.exists && !request_.plan.partition) return {};
    PartitionSpec wanted =
        ESKER_TRY(WantedSpec(layout_.time, request_.plan, info_, stored_, schema()));
    const bool same_fields = info_.exists && SamePartitioning(wanted, info_.shape.spec);
    // A date column that the table only partitions by may be adopted as a derived one.
    const bool redefines =
        actual_time_ && !actual_time_->column.empty() && actual_time_ != layout_.time;
    if (same_fields && !redefines) return {};
    if (info_.exists && !(request_.evolve && info_.can.partition_evolution)) return Drift(wanted);
    if (!same_fields) layout_.shape.spec = std::move(wanted);
    return {};
  }

  [[nodiscard]] std::unexpected<Error> Drift(const PartitionSpec& wanted) const {
    std::string way_out = info_.can.partition_evolution
                              ? "export with --evolve to partition new files that way"
                              : "export it to a new table: all its files share one partitioning, "
                                "so --evolve cannot help";
    if (actual_time_ && layout_.time && actual_time_->column.empty() &&
        actual_time_->field != layout_.time->field) {
      way_out +=
          std::format("; if {} holds the day of {}, adopt it with partition.column in a plan",
                      actual_time_->field, layout_.time->field);
    }
    return Fail(
        request_.evolve ? ErrorKind::kUnsupported : ErrorKind::kPartitionSpecDrift,
        "{} is partitioned as {}, but this layout asks for {}. Leave the partitioning out to "
        "follow the table, or {}",
        info_.name, DescribePartitioning(info_.shape.spec, schema(), actual_time_),
        DescribePartitioning(wanted, schema(), layout_.time), way_out);
  }

  Result<void> ResolveOrder() {
    layout_.shape.sort_order = info_.shape.sort_order;
    // An order that the stored plan does not explain was set by another engine, and stands.
    const RowOrder own = OwnOrder(info_);
    const bool is_ours = stored_ && OrderOf(*stored_, schema()) == own;
    if (!gives_order() && !own.fields.empty() && !is_ours) {
      layout_.order = own;
      layout_.order_declared = true;
      return {};
    }
    if (!given() && !stored_) return {};
    if (plan_.index &&
        (plan_.index->kind == IndexKind::kClusteredColumnstore ||
         plan_.index->kind == IndexKind::kNonClusteredColumnstore) &&
        gives_order()) {
      ESKER_TRY(context_.WarnOrRefuse(std::format(
          "{} has no index of kind {}; rows are sorted by the lookup columns and time instead",
          info_.format, IndexName(plan_.index->kind))));
    }
    layout_.order = ESKER_TRY(OrderOf(plan_, schema()));
    layout_.order_declared = plan_.index || !layout_.order.fields.empty();
    const auto recorded = layout_.order.z_order ? std::vector<SortField>() : layout_.order.fields;
    if (given() && recorded != info_.shape.sort_order.fields)
      layout_.shape.sort_order = {0, recorded};
    return {};
  }

  Result<void> ResolveFiles() {
    const WriteSettings& write = info_.write;
    const Settings& settings = context_.settings();
    FileOptions& files = layout_.files;
    files.file_bytes = settings.file_bytes.value_or(write.file_bytes.value_or(kDefaultFileBytes));
    files.row_group_rows = settings.row_group_rows;
    files.row_group_bytes = write.row_group_bytes;
    const auto encodings = info_.properties.find(std::string(kEncodingsProperty));
    files.delta_encodings =
        encodings == info_.properties.end() || !EqualsIgnoringCase(encodings->second, "plain");
    files.bloom_field_ids = write.bloom_field_ids;
    for (const std::string& name : plan_.lookup.value_or(std::vector<std::string>())) {
      const auto field = FindOrderable(schema(), name, "a lookup column");
      // One that was stored may since have been renamed or dropped.
      if (!field && !(stored_ && stored_->lookup && HasName(*stored_->lookup, name)))
        ESKER_TRY(field);
      if (field) files.bloom_field_ids.push_back((*field)->id);
    }
    if (!plan_.compression) {
      files.compression = {write.codec.value_or("zstd"), write.codec_level};
      return {};
    }
    const CompressionKind kind = plan_.compression->kind;
    if (kind == CompressionKind::kNone || kind >= CompressionKind::kLz4) {
      files.compression = {std::string(CompressionName(kind)), plan_.compression->level};
    } else if (request_.plan.compression) {
      return context_.WarnOrRefuse(
          std::format("{} has no compression of kind {}; zstd is used instead", info_.format,
                      CompressionName(kind)));
    }
    return {};
  }

  Context& context_;
  const Table& table_;
  const TableInfo& info_;
  const LayoutRequest& request_;
  std::optional<StoragePlan> stored_;
  std::optional<TimePartitioning> actual_time_;
  StoragePlan plan_;
  TableLayout layout_;
};

}  // namespace

Result<TableLayout> ResolveLayout(Context& context, const Table& table,
                                  const LayoutRequest& request, const Schema* input) {
  return Resolver(context, table, request).Resolve(input);
}

std::optional<Change> ConfigureChange(const TableInfo& table, const TableLayout& layout) {
  Change change{.operation = Operation::kConfigure, .shape = layout.shape};
  if (layout.plan && StoredPlan(table) != layout.plan) {
    change.properties[std::string(kPlanProperty)] = PlanToStored(*layout.plan);
  }
  if (table.exists && layout.shape == table.shape && change.properties.empty()) return std::nullopt;
  return change;
}

LayoutJob MakeJob(const TableInfo& table, const TableLayout& layout, const PartitionSpec& spec) {
  LayoutJob job{.schema = layout.shape.schema,
                .spec = spec,
                .order = layout.order,
                .files = layout.files,
                .data_location = table.data_location};
  const SortOrder& recorded = layout.shape.sort_order;
  if (!recorded.fields.empty() && layout.order == RowOrder{recorded.fields}) {
    job.sort_order_id = recorded.id;
  }
  for (const PartitionField& field : spec.fields) {
    if (!table.write.stores_partition_columns)
      job.files.omitted_field_ids.push_back(field.source_id);
  }
  return job;
}

EngineEnv MakeEngineEnv(Context& context, std::shared_ptr<Store> store) {
  return {.store = std::move(store),
          .pool = &context.pool(),
          .memory_bytes = context.settings().memory_bytes,
          .waiting_threads = context.settings().threads == 0 ? 0 : kWaitingThreads,
          .stop = context.stop};
}

}  // namespace esker
