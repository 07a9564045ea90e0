#include "cli/layout_arguments.h"

#include "cli/plan_file.h"

namespace esker {

void LayoutArguments::AddTo(Command& command) {
  command.arguments.insert(
      command.arguments.end(),
      {TextOption("--plan", "FILE", "A storage plan, in YAML or JSON", plan_file_),
       TextOption("--time", "COL", "Partition by this date or timestamp", flags_.time),
       TextOption("--grain", "GRAIN", "day (the default), week, month, quarter or year",
                  flags_.grain),
       TextOption("--sort", "A,B", "Sort by these, then by time; the first is a lookup column",
                  flags_.sort),
       TextOption("--zorder", "A,B", "Cluster by all of these alike", flags_.z_order),
       TextOption("--lookup", "A,B", "Columns searched by equality; they get Bloom filters",
                  flags_.lookup)});
}

Result<LayoutRequest> LayoutArguments::Parse(Context& context) const {
  LayoutFlags flags = flags_;
  if (plan_file_) {
    flags.plan_text = ESKER_TRY(ReadPlanText(context, *plan_file_));
    flags.plan_name = PlanName(*plan_file_);
  }
  return ParseLayout(flags);
}

}  // namespace esker
