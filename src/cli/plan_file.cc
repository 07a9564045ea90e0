#include "cli/plan_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/limits.h"
#include "plan/plan_text.h"
#include "store/path.h"

namespace esker {
namespace {

bool IsPlanText(const std::string& path) { return path.starts_with('{') || path.contains('\n'); }

}  // namespace

std::string PlanName(const std::string& path) { return IsPlanText(path) ? "the plan" : path; }

Result<std::string> ReadPlanText(Context& context, const std::string& path) {
  if (IsPlanText(path)) return path;
  if (path.contains("://")) return context.store().Get(ESKER_TRY(ResolveLocation(path)));
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rb"), std::fclose);
  // One byte past the limit is enough for ParsePlan to refuse it.
  std::string text(kMaxTypedTextBytes + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const int cause = errno;
    return Fail(cause == ENOENT ? ErrorKind::kNotFound : ErrorKind::kInvalidPlan,
                "cannot read the plan {}: {}", path, std::generic_category().message(cause));
  }
  return text;
}

Result<StoragePlan> ReadPlanFile(Context& context, const std::string& path) {
  const std::string text = ESKER_TRY(ReadPlanText(context, path));
  return At(PlanName(path), ParsePlan(text));
}

}  // namespace esker
