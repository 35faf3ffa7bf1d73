// Runs each public method of the test classes, or those whose names hold the argument. No test framework comes with .NET
// itself. $FERMATA_BINARY names the node's program.

using System.Reflection;

using Fermata.Tests;

var tests = new[] { typeof(ClientTests), typeof(WorkerTests) }
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Where(test => args.All(test.Name.Contains))
    .ToList();
var failures = 0;
foreach (var test in tests)
{
    using var site = new Site();
    try
    {
        // Only a hang takes this long, even on a machine that is very busy.
        await ((Task)test.Invoke(null, [site])!).WaitAsync(TimeSpan.FromMinutes(2));
        Console.WriteLine($"ok      {test.Name}");
    }
    catch (Exception error)
    {
        failures++;
        Console.WriteLine($"FAILED  {test.Name}\n{error}");
    }
}
Console.WriteLine($"{tests.Count - failures} passed, {failures} failed");
return failures == 0 && tests.Count > 0 ? 0 : 1;
