#include "cli/run.h"

int main(int argc, char** argv) { return esker::RunProgram({argv, argv + argc}); }
